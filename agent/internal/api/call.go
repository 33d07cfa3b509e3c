package api

import (
	"context"
	"errors"
	"net/http"
	"time"

	"edged/agent/internal/serving"
	"edged/agent/internal/worker"
)

// call is one request to run a model. It has a place in the model's queue only after its
// body has arrived and before its answer leaves, so a slow caller keeps no other from the model.
type call struct {
	*server
	conn  *connection
	began time.Time
	// lane is the model's name, or the route until a body has named the model.
	lane      string
	bodyLimit int64

	// sent is the body as it came, which may be compressed.
	sent []byte
	// returnIntake is set while sent lies in memory that a worker shares.
	returnIntake func()

	requestMemory, answerMemory holding
	// outputs holds a large answer until it has been sent.
	outputs worker.Holder
	// ran reports that the model has finished with the body.
	ran bool
	// inSequence is nil until a request for tensors has been decoded.
	inSequence *bool
}

type callKey struct{}

func callOf(r *http.Request) *call { return r.Context().Value(callKey{}).(*call) }

// ModelOf names the model of a request that Config.Wrap has passed on. Until a body has named one, it is no model's name.
func ModelOf(r *http.Request) string { return callOf(r).lane }

// runModel receives the whole body, and then lets handle answer.
func (s *server) runModel(w http.ResponseWriter, r *http.Request, route route, handle Handler) error {
	conn := connectionOf(r)
	conn.work()
	c := &call{server: s, conn: conn, began: time.Now(), lane: r.PathValue("name"), bodyLimit: maxBodyBytes,
		requestMemory: holding{budget: s.requests, conn: conn}, answerMemory: holding{budget: s.answers, conn: conn}}
	if route.speaksOpenAI() {
		c.lane = route.path
		c.bodyLimit = maxTextBytes
	}
	s.sweeper.begin()
	defer c.end()
	if err := c.receive(w, r); err != nil {
		return err
	}
	handle(w, r.WithContext(context.WithValue(r.Context(), callKey{}, c)), c.sent)
	return nil
}

func (c *call) end() {
	if c.returnIntake != nil {
		c.returnIntake()
	} else if c.ran {
		recycle(c.sent)
	}
	c.outputs.Free()
	c.requestMemory.release()
	c.answerMemory.release()
	c.conn.await()
	c.sweeper.end()
}

// reserve admits memory that the request is about to take.
func (c *call) reserve(r *http.Request, size int) error {
	return c.requestMemory.grow(r.Context(), c.lane, int64(size))
}

// lease takes a place in the model's queue. The caller must call Done.
func (c *call) lease(r *http.Request) (*serving.Lease, error) {
	allowed, err := serving.ParseDeadline(r.Header.Get(serving.DeadlineHeader))
	if err != nil {
		return nil, err
	}
	wishes := serving.Wishes{Lowest: r.Header.Get(serving.LowestHeader)}
	if allowed > 0 {
		wishes.Deadline = c.began.Add(allowed)
	}
	return c.models.Lease(serving.WithWishes(r.Context(), wishes), c.lane, r.PathValue("version"))
}

// task names the model's task, or says why the model cannot take the request now.
func (c *call) task(r *http.Request) (string, error) {
	lease, err := c.lease(r)
	if err != nil {
		return "", err
	}
	defer lease.Done()
	return lease.Task(), nil
}

// borrowIntake refuses a model that does not exist before its body is read. For
// binary tensors it borrows, if it can, memory from which they reach the worker with no copy.
func (c *call) borrowIntake(r *http.Request) (intake []byte, _ error) {
	if r.PathValue("name") == "" {
		return nil, nil
	}
	lease, err := c.lease(r)
	if errors.Is(err, serving.ErrNotFound) {
		return nil, err
	}
	if err != nil {
		return nil, nil //nolint:nilerr // it may pass while the body arrives, and a fallback needs the body
	}
	defer lease.Done()
	if tensorsAt, ok := binaryTensorsAt(r); ok {
		intake, c.returnIntake = lease.Intake(int(r.ContentLength), tensorsAt)
	}
	return intake, nil
}

// withLease holds a place in the model's queue while use runs, which must not wait for the caller.
func withLease[T any](c *call, r *http.Request, use func(*serving.Lease) (T, error)) (result T, _ error) {
	lease, err := c.lease(r)
	if err != nil {
		return result, err
	}
	defer lease.Done()
	result, err = use(lease)
	c.ran = err == nil
	return result, err
}

// withAnswerMemory is withLease for a result that stays in memory until the caller has read it.
// Only running the model tells its size. If there is no room for that, the result is
// dropped, and made again once there is: waiting with it in hand would bound nothing.
func withAnswerMemory[T interface{ size() int }](c *call, r *http.Request, expected int, use func(*serving.Lease) (T, error)) (none T, _ error) {
	for {
		if err := c.reserveAnswer(r, expected); err != nil {
			return none, err
		}
		result, err := withLease(c, r, use)
		if err != nil {
			return none, err
		}
		expected = result.size()
		if c.answerMemory.tryGrow(c.lane, int64(min(expected, largestAnswerClaim))-c.answerMemory.size) {
			return result, nil
		}
	}
}

// reserveAnswer waits with empty hands, so that answers never wait for each other.
func (c *call) reserveAnswer(r *http.Request, size int) error {
	c.outputs.Free()
	c.answerMemory.release()
	return c.answerMemory.grow(r.Context(), c.lane, int64(min(size, largestAnswerClaim)))
}

// answered times a request that succeeded.
func (c *call) answered() { c.traffic.timeRequest(c.lane, time.Since(c.began)) }

func setOrigin(w http.ResponseWriter, origin serving.Origin) {
	w.Header().Set("Edged-Version", origin.Version)
	w.Header().Set("Edged-Variant", origin.Variant)
	w.Header().Set("Edged-Backend", origin.Backend)
	if origin.Space != "" {
		w.Header().Set("Edged-Space", origin.Space)
	}
}
