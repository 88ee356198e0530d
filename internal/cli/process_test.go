//go:build unix

package cli

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/internal/testenv"
)

// variables are a process's environment.
type variables map[string]string

func (v variables) with(more variables) variables {
	all := maps.Clone(v)
	maps.Copy(all, more)
	return all
}

// workerVariables name servers of the test's own.
func workerVariables(t *testing.T) variables {
	return variables{
		"NATS_URL": testenv.NATS(t), "DATABASE_URL": testenv.Database(t), "RETAIND_LLM_MODEL": "builtin",
		"RETAIND_HTTP_ADDR": "127.0.0.1:0", "RETAIND_BACKOFF_BASE": "20ms",
	}
}

func simulatorVariables(t *testing.T, config sim.Config) variables {
	provider := httptest.NewServer(sim.New(config))
	t.Cleanup(provider.Close)
	return variables{"RETAIND_LLM_MODEL": "sim", "RETAIND_LLM_BASE_URL": provider.URL + "/v1"}
}

func mustNotFail(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A process is the program, run as an operator would. It ends with the test.
type process struct {
	t     *testing.T
	cmd   *exec.Cmd
	log   string
	ended chan struct{}
	url   string // set by ready
}

func spawn(t *testing.T, env variables, args ...string) *process {
	t.Helper()
	self, err := os.Executable()
	mustNotFail(t, err)
	cmd := exec.Command(self, args...)
	cmd.Env = []string{beRetaind + "=1"}
	for _, name := range []string{"PATH", "HOME", "TMPDIR", "XDG_CACHE_HOME", "RETAIND_POSTGRES_BIN"} {
		cmd.Env = append(cmd.Env, name+"="+os.Getenv(name))
	}
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return supervise(t, cmd)
}

func supervise(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd, log: filepath.Join(t.TempDir(), "log"), ended: make(chan struct{})}
	log, err := os.Create(p.log)
	mustNotFail(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	mustNotFail(t, cmd.Start())
	go func() {
		defer close(p.ended)
		_ = cmd.Wait() // exit reads the status
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended
		<-p.ended
		if t.Failed() {
			t.Logf("%v printed:\n%s", cmd.Args[1:], p.output())
		}
	})
	return p
}

func (p *process) output() string {
	text, err := os.ReadFile(p.log)
	mustNotFail(p.t, err)
	return string(text)
}

func (p *process) over() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// says waits for output that matches, and returns the last group.
func (p *process) says(pattern string) string {
	p.t.Helper()
	var match []string
	testenv.Eventually(p.t, "the output "+pattern, func() bool {
		over := p.over()
		if match = regexp.MustCompile(pattern).FindStringSubmatch(p.output()); match == nil && over {
			p.t.Fatalf("it ended without saying %s", pattern)
		}
		return match != nil
	})
	return match[len(match)-1]
}

func (p *process) ready() *process {
	p.t.Helper()
	p.url = p.says(`"url":"([^"]+)".*"ready"`)
	return p
}

// exit waits for the end, and expects the status and output that matches the patterns.
func (p *process) exit(status int, patterns ...string) *process {
	p.t.Helper()
	testenv.Eventually(p.t, "the process ends", p.over)
	if got := p.cmd.ProcessState.ExitCode(); got != status {
		p.t.Fatalf("it ended with %d, want %d", got, status)
	}
	for _, pattern := range patterns {
		p.says(pattern)
	}
	return p
}

func (p *process) terminate() *process {
	p.t.Helper()
	mustNotFail(p.t, p.cmd.Process.Signal(syscall.SIGTERM))
	return p.exit(0)
}

func (p *process) neverSaid(texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		if strings.Contains(p.output(), text) {
			p.t.Errorf("it printed %q", text)
		}
	}
}

func (p *process) call(method, path, body string) (status int, answer string) {
	p.t.Helper()
	request, err := http.NewRequestWithContext(p.t.Context(), method, p.url+path, strings.NewReader(body))
	mustNotFail(p.t, err)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	mustNotFail(p.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	mustNotFail(p.t, err)
	return response.StatusCode, string(text)
}

// shows waits until a page of the worker's mentions the text, and returns it.
func (p *process) shows(path, text string) (page string) {
	p.t.Helper()
	testenv.Eventually(p.t, path+" shows "+text, func() bool {
		_, page = p.call(http.MethodGet, path, "")
		return strings.Contains(page, text)
	})
	return page
}

func (p *process) post(path, body string) {
	p.t.Helper()
	if status, answer := p.call(http.MethodPost, path, body); status >= http.StatusMultipleChoices {
		p.t.Fatalf("%s answered %d: %s", path, status, answer)
	}
}

// remembers retains that the bank lives in the city, and waits for the observation.
func (p *process) remembers(bank, city string) {
	p.t.Helper()
	p.post(bankPath(bank)+"/retain", `{"content": "I live in `+city+`."}`)
	p.shows(bankPath(bank)+"/observations", city)
}
