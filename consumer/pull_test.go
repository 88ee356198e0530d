package consumer_test

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
)

// useCluster gives the rig three NATS servers, and streams with three replicas.
func (r *rig) useCluster() {
	var ports []int
	var routes, urls []string
	for range 3 {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))(r.t)
		ports, routes = append(ports, listener.Addr().(*net.TCPAddr).Port), append(routes, "nats://"+listener.Addr().String())
		r.check(listener.Close())
	}
	for _, port := range ports {
		urls = append(urls, testenv.NATSWith(r.t, &server.Options{
			ServerName: fmt.Sprint("node", port), JetStream: true, StoreDir: r.t.TempDir(),
			Cluster: server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: port}, Routes: server.RoutesFromStr(strings.Join(routes, ",")),
		}))
	}
	r.js = r.connect(strings.Join(urls, ","))
	r.config.JetStream, r.config.Streams.Replicas = r.js, 3
}

func TestABacklogOnThreeReplicasIsDeliveredOnlyOnce(t *testing.T) {
	r := newRig(t)
	r.useCluster()
	w := r.start()
	r.check(w.SetPaused(t.Context(), true))
	r.check(w.stop())
	// The small ones fill a pull's count, and the large ones its bytes.
	const small, large = 2600, 100
	r.flood(small, 10)
	for i := range large {
		r.send("ana", fields{"content": fmt.Sprint("Note ", i), "metadata": fields{"padding": strings.Repeat("x", 50_000)}})
	}
	r.start()
	r.stored()
	info := must(r.js.Consumer(t.Context(), "RETAIN", "retaind_intake"))(t).CachedInfo()
	r.same("the deliveries", info.Delivered.Consumer, uint64(small+large))
}

func TestAMessageThatLooksLikeAStatusHoldsUpNoOther(t *testing.T) {
	r := newRig(t)
	r.prepare()
	for _, status := range []string{"503", "408", "409"} {
		must(r.js.PublishMsg(t.Context(), &nats.Msg{Subject: "retain.ana", Header: nats.Header{"Status": {status}}}))(t)
	}
	r.retain("bob", "I keep bees.")
	r.start()
	r.same("the events", r.settle().Events, view.EventCounts{Ingested: 1, Rejected: 3})
}
