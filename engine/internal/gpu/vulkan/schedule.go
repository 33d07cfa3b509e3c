package vulkan

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"time"
	"unsafe"

	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/gpu/vk"
	"edged/engine/internal/graph"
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

// take returns about pace of work, starting at one step's workgroup, and where the next submission is to start.
func take(steps []*dispatch.Step, from piece, pace float64, maxWorkgroups int) (pieces []piece, next piece) {
	for room := pace; from.step < len(steps); {
		s := steps[from.step]
		each, left := max(work(s)/float64(s.Workgroups), 1), s.Workgroups-from.first
		// A step that fits in a submission of its own is not split.
		if room < pace && (room < each || room < each*float64(left) && each*float64(left) <= pace) {
			break
		}
		from.count = min(left, maxWorkgroups, max(int(min(room/each, math.MaxInt32)), 1))
		pieces, room = append(pieces, from), room-each*float64(from.count)
		if from.first += from.count; from.first == s.Workgroups {
			from = piece{step: from.step + 1}
		}
	}
	return pieces, from
}

// cut shares all the steps out between submissions.
func cut(steps []*dispatch.Step, pace float64, maxWorkgroups int) [][]piece {
	return cutBy(len(steps), func(from piece) ([]piece, piece) { return take(steps, from, pace, maxWorkgroups) })
}

func cutBy(steps int, take func(from piece) ([]piece, piece)) (submissions [][]piece) {
	for at := (piece{}); at.step < steps || submissions == nil; {
		var pieces []piece
		pieces, at = take(at)
		submissions = append(submissions, pieces)
	}
	return submissions
}

func (p *physical) maxWorkgroups() int { return int(p.properties.Limits.MaxComputeWorkGroupCount[0]) }

func (p *Program) take(from piece, pace float64) (pieces []piece, next piece) {
	return p.affordable(take(p.stream.within(p.steps, from.step), from, pace, p.device.maxWorkgroups()))
}

func (p *Program) cut(pace float64) [][]piece {
	return cutBy(len(p.steps), func(from piece) ([]piece, piece) { return p.take(from, pace) })
}

// record adds a submission to the schedule.
func (p *Program) record(pieces []piece) error {
	d, s := p.device, &p.schedule
	s.batches = append(s.batches, &batch{})
	if len(pieces) > 0 {
		s.batches[len(s.batches)-1].firstStep = pieces[0].step
	}
	return s.batches[len(s.batches)-1].record(d, func(commands vk.CommandBuffer) {
		stage := -1 // the first barrier orders this submission after the previous one
		for _, piece := range pieces {
			if p.steps[piece.step].Stage != stage || piece.first > 0 {
				d.barrier(commands, shaderWrites, shaderAccesses)
				stage = p.steps[piece.step].Stage
			}
			p.dispatch(commands, p.steps[piece.step], p.pipelines[piece.step], piece)
		}
		d.barrier(commands, anyWrites, copyWrites)
		d.api.CmdFillBuffer(commands, p.heaps[dispatch.Download].buffer, uint64(s.receiptAt), receiptBytes, uint32(len(s.batches)))
		d.barrier(commands, anyWrites, hostReads)
	})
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
	for _, part := range cut([]*dispatch.Step{s}, math.Inf(1), p.device.maxWorkgroups())[0] {
		p.dispatch(commands, s, p.pipelines[number], piece{number, part.first, part.count})
	}
}

func (p *Program) runOnce() error {
	d, s, download := p.device, &p.schedule, &p.heaps[dispatch.Download]
	binary.LittleEndian.PutUint32(download.host[s.receiptAt:], 0)
	p.halfRange.begin()
	if err := cmp.Or(d.flush(&p.heaps[dispatch.Upload]), d.flush(download)); err != nil {
		return err
	}
	run := p.replay
	if len(s.batches) == 0 {
		run = p.explore
	}
	pace, err := run()
	if p.stream.rewind(); err != nil {
		s.close()
		return err
	}
	p.halfRange.end()
	for i, output := range p.uncached {
		copy(p.outputs[i].Data, output)
	}
	if pace == s.pace {
		return nil
	}
	s.close()
	s.pace = pace
	d.pace.Store(int64(pace))
	if !p.keepsCommands() {
		return nil // the next run explores again
	}
	for _, pieces := range p.cut(pace) {
		if p.record(pieces) != nil {
			s.close() // the next run explores, and reports it
			break
		}
	}
	return nil
}

// replay runs the recorded submissions, and returns the pace that their times call for.
func (p *Program) replay() (float64, error) {
	var slowest time.Duration
	for number, b := range p.schedule.batches {
		if err := p.submit(number); err != nil {
			return 0, err
		}
		slowest = max(slowest, b.lastTook)
	}
	joined := len(p.schedule.batches) - max(len(p.stream.legs)-1, 0) // no pace would join two legs
	return nextPace(p.schedule.pace, slowest, joined), nil
}

// explore is a first run, in which each submission is sized by the time of the one before.
func (p *Program) explore() (float64, error) {
	s, pace := &p.schedule, cmp.Or(float64(p.device.pace.Load()), firstPace)
	s.pace = 0
	for at := (piece{}); at.step < len(p.steps); {
		var pieces []piece
		pieces, at = p.take(at, pace)
		if err := p.record(pieces); err != nil {
			return 0, err
		}
		if err := p.submit(len(s.batches) - 1); err != nil {
			return 0, err
		}
		pace = paceAfter(p.steps, pieces, pace, s.batches[len(s.batches)-1].lastTook)
		if !p.keepsCommands() {
			s.batches[len(s.batches)-1].close()
		}
	}
	return pace, nil
}

func (p *Program) submit(number int) error {
	if p.stop != nil && p.stop.Load() {
		return graph.ErrStopped
	}
	download := &p.heaps[dispatch.Download]
	if err := p.stream.reach(p.device, p.schedule.batches[number].firstStep); err != nil {
		return err
	}
	if err := cmp.Or(p.schedule.batches[number].run(), p.device.invalidate(download)); err != nil {
		return err
	}
	if binary.LittleEndian.Uint32(download.host[p.schedule.receiptAt:]) != uint32(number+1) {
		return fmt.Errorf("%s reported work as done that it did not finish; its driver may have reset it", p.device.Name())
	}
	return nil
}

// paceAfter goes by the work that a submission really held, which may be far less than its pace allowed.
func paceAfter(steps []*dispatch.Step, pieces []piece, pace float64, took time.Duration) float64 {
	done := 0.0
	for _, p := range pieces {
		done += work(steps[p.step]) * float64(p.count) / float64(steps[p.step].Workgroups)
	}
	if took > longestSubmission {
		return nextPace(pace, took, 1)
	}
	return max(pace, nextPace(done, took, 2))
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
