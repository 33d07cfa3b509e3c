package broker

import (
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const streamTimeout = 5 * time.Second

// mqttStreams are those that nats-server makes for its first MQTT client, unless they exist.
var mqttStreams = []server.StreamConfig{
	{Name: "$MQTT_sess", Subjects: []string{"$MQTT.sess.>"}, MaxMsgsPer: 1},
	{Name: "$MQTT_msgs", Subjects: []string{"$MQTT.msgs.>"}, Retention: server.InterestPolicy},
	{Name: "$MQTT_out", Subjects: []string{"$MQTT.out.>"}, Retention: server.InterestPolicy},
	{Name: "$MQTT_rmsgs", Subjects: []string{"$MQTT.rmsgs.>"}, MaxMsgsPer: 1},
	// Nothing but the client ends a QoS 2 exchange, so what one leaves behind needs a bound.
	{Name: "$MQTT_qos2in", Subjects: []string{"$MQTT.qos2.in.>"}, MaxMsgsPer: 1, Discard: server.DiscardNew, DiscardNewPer: true,
		MaxBytes: 16 << 20, MaxAge: time.Minute},
}

// memoryStreams makes a lone server's MQTT streams before the server does, and in memory. The server would put
// them in files, write there for each CONNECT, and after one failed write refuse every client until it restarts.
// The nodes of a cluster keep their files, since the others carry on without one.
type memoryStreams struct {
	conn *nats.Conn

	mu      sync.Mutex
	madeFor string // a server's ID, which is new at each of its starts
}

func (m *memoryStreams) ensure(asking jwt.ServerID) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if asking.Cluster != "" || asking.ID == m.madeFor {
		return nil
	}
	m.madeFor = asking.ID // after a failure the server makes its own
	for _, stream := range mqttStreams {
		stream.Storage = server.MemoryStorage
		err := m.create(stream)
		if err != nil {
			return fmt.Errorf("create the stream %s: %w", stream.Name, err)
		}
	}
	return nil
}

func (m *memoryStreams) create(stream server.StreamConfig) error {
	request, err := json.Marshal(stream)
	if err != nil {
		return err
	}
	reply, err := m.conn.Request(fmt.Sprintf(server.JSApiStreamCreateT, stream.Name), request, streamTimeout)
	if err != nil {
		return err
	}
	var response server.ApiResponse
	err = json.Unmarshal(reply.Data, &response)
	if err != nil {
		return err
	}
	return response.ToError()
}
