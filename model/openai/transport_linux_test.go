package openai

import "testing"

func TestALinkThatDiesDuringAnAnswerIsFound(t *testing.T) {
	l := newLine(t, false)
	result := l.begin("hang", "")
	<-l.arrived
	if err := l.Blackhole(); err != nil {
		t.Fatal(err)
	}
	l.failsAndRecovers(result)
}

func TestALinkThatDiedBeforeTheRequestIsFound(t *testing.T) {
	l := newLine(t, false)
	l.works("quick", "")
	if err := l.Blackhole(); err != nil {
		t.Fatal(err)
	}
	l.failsAndRecovers(l.begin("quick", ""))
}
