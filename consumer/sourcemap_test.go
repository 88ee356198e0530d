package consumer_test

import "testing"

func TestAMappedMessageOutlastsAFailoverThoughTheMapIsGone(t *testing.T) {
	r := newAuditedRig(t)
	r.usePuppet(nil)
	r.config.Streams.Map = "content=text,bank=user"
	w := r.start()
	r.settle()
	fallBack := r.snapshot(w)
	r.retain("chat", `{"user": "ana", "text": "I live in Porto."}`, `{"user": "ana"}`)
	before := r.settle()
	r.check(w.stop())

	fallBack()
	r.config.Streams.Map, r.config.Store = "", r.store
	r.start()
	r.recovered()
	r.hasFacts("ana", "I live in Porto.")
	r.same("the counts", r.status("ana").Events, before.Events)
	r.same("the rejections", before.Events.Rejected, int64(1))
}
