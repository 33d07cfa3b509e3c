package vulkan

import (
	"time"
	"unsafe"

	"edged/engine/internal/gpu/vk"
)

// recorder records one of the sets of commands that are to be timed.
type recorder func(commands vk.CommandBuffer, i int)

// time runs count sets of commands one after another, and returns how long each took.
func (d *Device) time(count int, record recorder) ([]time.Duration, error) {
	if d.timestampBits == 0 {
		return d.timeOnHost(count, record)
	}
	return d.timeOnDevice(count, record)
}

// timeOnHost is for a queue with no clock. Each set is a submission of its own, and its time includes the submitting.
func (d *Device) timeOnHost(count int, record recorder) ([]time.Duration, error) {
	times := make([]time.Duration, count)
	for i := range times {
		var b batch
		err := b.record(d, func(commands vk.CommandBuffer) {
			d.barrier(commands, shaderWrites, shaderAccesses)
			record(commands, i)
		})
		if err == nil {
			err = b.run()
		}
		times[i] = b.lastTook
		b.close()
		if err != nil {
			return nil, err
		}
	}
	return times, nil
}

func (d *Device) timeOnDevice(count int, record recorder) ([]time.Duration, error) {
	var queries vk.QueryPool
	if err := d.api.CreateQueryPool(d.handle, &vk.QueryPoolCreateInfo{
		SType: vk.StructureTypeQueryPoolCreateInfo, QueryType: vk.QueryTypeTimestamp, QueryCount: uint32(count + 1),
	}, &queries).Err("create timers"); err != nil {
		return nil, err
	}
	defer d.api.DestroyQueryPool(d.handle, queries)
	var b batch
	defer b.close()
	err := b.record(d, func(commands vk.CommandBuffer) {
		d.api.CmdResetQueryPool(commands, queries, 0, uint32(count+1))
		for i := range count + 1 {
			d.barrier(commands, shaderWrites, shaderAccesses)
			d.api.CmdWriteTimestamp(commands, vk.PipelineStageComputeShaderBit, queries, uint32(i))
			if i < count {
				record(commands, i)
			}
		}
	})
	if err == nil {
		err = b.run()
	}
	ticks := make([]uint64, count+1)
	if err == nil {
		err = d.api.GetQueryPoolResults(d.handle, queries, 0, uint32(len(ticks)), uintptr(8*len(ticks)), unsafe.Pointer(&ticks[0]), 8,
			vk.QueryResult64Bit|vk.QueryResultWaitBit).Err("read timers")
	}
	times := make([]time.Duration, count)
	for i := range times {
		times[i] = d.between(ticks[i], ticks[i+1])
	}
	return times, err
}

// between returns the time from one timestamp to a later one, though the clock may have run out of bits and started again.
func (p *physical) between(start, end uint64) time.Duration {
	ticks := (end - start) & (1<<p.timestampBits - 1)
	return time.Duration(float64(ticks) * float64(p.properties.Limits.TimestampPeriod))
}
