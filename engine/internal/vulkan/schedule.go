package vulkan

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"time"
	"unsafe"

	"edged/engine/internal/dispatch"
	"edged/engine/internal/vk"
)

// Drivers reset a GPU that a submission holds for long, and some then report success. So a program
// is cut into submissions by estimated work, and cut again whenever their measured times stray.
const (
	aimedSubmission    = 25 * time.Millisecond
	longestSubmission  = 50 * time.Millisecond
	shortestSubmission = 10 * time.Millisecond

	// Work is counted in arithmetic operations.
	workPerByte = 8
	firstPace   = 25e6 // what a Raspberry Pi's GPU does well inside the aim
	leastPace   = 1e6
	// A short submission's time is mostly overhead, and says little about a much longer one's.
	fastestGrowth = 64

	receiptBytes = 4
)

// piece is some of one step's workgroups.
type piece struct{ step, first, count int }

// schedule is a program's recorded commands.
type schedule struct {
	batches   []*batch
	pace      float64 // the work in each batch
	receiptAt int     // where, in the download heap, each batch ends by writing its number
}

func work(s *dispatch.Step) float64 { return s.FLOPs + workPerByte*s.Bytes }

// cut shares the steps out between submissions that each hold about pace of work.
func cut(steps []*dispatch.Step, pace float64, maxWorkgroups int) [][]piece {
	submissions, room := [][]piece{nil}, pace
	for i, s := range steps {
		each := max(work(s)/float64(s.Workgroups), 1)
		for first := 0; first < s.Workgroups; {
			left := s.Workgroups - first
			// A step that fits in a submission of its own is not split.
			if room < pace && (room < each || room < each*float64(left) && each*float64(left) <= pace) {
				submissions, room = append(submissions, nil), pace
			}
			count := min(left, maxWorkgroups, max(int(min(room/each, math.MaxInt32)), 1))
			submissions[len(submissions)-1] = append(submissions[len(submissions)-1], piece{i, first, count})
			first, room = first+count, room-each*float64(count)
		}
	}
	return submissions
}

func (p *Program) firstSchedule(*dispatch.Plan) error {
	return p.record(cmp.Or(float64(p.device.pace.Load()), firstPace))
}

func (p *Program) cut(pace float64) [][]piece {
	return cut(p.steps, pace, int(p.device.properties.Limits.MaxComputeWorkGroupCount[0]))
}

func (p *Program) record(pace float64) error {
	d, s := p.device, &p.schedule
	s.close()
	s.pace = pace
	for number, pieces := range p.cut(pace) {
		s.batches = append(s.batches, &batch{})
		if err := s.batches[number].record(d, func(commands vk.CommandBuffer) {
			stage := -1 // the first barrier orders this submission after the previous one
			for _, piece := range pieces {
				if p.steps[piece.step].Stage != stage || piece.first > 0 {
					d.barrier(commands, shaderWrites, shaderAccesses)
					stage = p.steps[piece.step].Stage
				}
				p.dispatch(commands, p.steps[piece.step], p.pipelines[piece.step], piece)
			}
			d.barrier(commands, anyWrites, copyWrites)
			d.api.CmdFillBuffer(commands, p.heaps[dispatch.Download].buffer, uint64(s.receiptAt), receiptBytes, uint32(number+1))
			d.barrier(commands, anyWrites, hostReads)
		}); err != nil {
			s.close()
			return err
		}
	}
	return nil
}

func (p *Program) dispatch(commands vk.CommandBuffer, s *dispatch.Step, kernel *pipeline, piece piece) {
	d, push := p.device, make([]uint32, dispatch.MaxPushBytes/4)
	push[0] = uint32(piece.first)
	copy(push[1:], s.Sizes)
	d.api.CmdBindPipeline(commands, vk.PipelineBindPointCompute, kernel.handle)
	d.api.CmdBindDescriptorSets(commands, vk.PipelineBindPointCompute, d.pipelineLayout, 0, 1, &p.sets[piece.step], 0, nil)
	d.api.CmdPushConstants(commands, d.pipelineLayout, vk.ShaderStageComputeBit, 0, dispatch.MaxPushBytes, unsafe.Pointer(&push[0]))
	d.api.CmdDispatch(commands, uint32(piece.count), 1, 1)
}

func (p *Program) dispatchAll(commands vk.CommandBuffer, s *dispatch.Step, number int) {
	for _, part := range cut([]*dispatch.Step{s}, math.Inf(1), int(p.device.properties.Limits.MaxComputeWorkGroupCount[0]))[0] {
		p.dispatch(commands, s, p.pipelines[number], piece{number, part.first, part.count})
	}
}

// Run computes the outputs.
func (p *Program) Run() error {
	d, s, download := p.device, &p.schedule, &p.heaps[dispatch.Download]
	if len(s.batches) == 0 {
		if err := p.record(s.pace); err != nil {
			return err
		}
	}
	receipt := download.host[s.receiptAt:]
	binary.LittleEndian.PutUint32(receipt, 0)
	if err := cmp.Or(d.flush(&p.heaps[dispatch.Upload]), d.flush(download)); err != nil {
		return err
	}
	var slowest time.Duration
	for number, b := range s.batches {
		if err := cmp.Or(b.run(), d.invalidate(download)); err != nil {
			return err
		}
		if binary.LittleEndian.Uint32(receipt) != uint32(number+1) {
			return fmt.Errorf("%s reported work as done that it did not finish; its driver may have reset it", d.Name())
		}
		slowest = max(slowest, b.lastTook)
	}
	for i, output := range p.uncached {
		copy(p.outputs[i].Data, output)
	}
	if pace := nextPace(s.pace, slowest, len(s.batches)); pace != s.pace {
		d.pace.Store(int64(pace))
		return p.record(pace)
	}
	return nil
}

func nextPace(pace float64, slowest time.Duration, submissions int) float64 {
	if slowest <= longestSubmission && (slowest >= shortestSubmission || submissions == 1) {
		return pace
	}
	return max(pace*min(float64(aimedSubmission)/float64(max(slowest, 1)), fastestGrowth), leastPace)
}

func (s *schedule) close() {
	for _, b := range s.batches {
		b.close()
	}
	s.batches = nil
}
