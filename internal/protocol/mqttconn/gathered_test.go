package mqttconn

import (
	"bytes"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

type recorder struct {
	net.Conn
	writes [][]byte
}

func (r *recorder) SetWriteDeadline(time.Time) error { return nil }
func (r *recorder) Write(p []byte) (int, error) {
	r.writes = append(r.writes, slices.Clone(p))
	return len(p), nil
}

func TestSmallPacketsShareAWriteAndAllKeepTheirOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out, large := &recorder{}, make([]byte, gatherBytes+1)
		conn := &gatheredConn{Conn: out}
		for _, packet := range [][]byte{[]byte("a"), []byte("b"), large, []byte("c")} {
			if n, err := conn.Write(packet); n != len(packet) || err != nil {
				t.Fatal(n, err)
			}
		}
		time.Sleep(gatherFor)
		synctest.Wait()
		if !slices.EqualFunc(out.writes, [][]byte{[]byte("ab"), large, []byte("c")}, bytes.Equal) {
			t.Errorf("it wrote %.8q", out.writes)
		}
	})
}
