package console

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"sync"

	"github.com/rmqtopo/rmqtopo/cmd/internal/dlq"
)

// keptJobs is how many finished ones can still be shown, confirmed or downloaded.
const keptJobs = 6

// job is one pass through a queue. It belongs to the console, so a page that goes away does not end it halfway.
type job struct {
	request jobRequest
	stop    context.CancelFunc

	mutex sync.Mutex
	view  jobView
	// confirmed is what a yes to this preview runs. It can be used once.
	confirmed work
	// file holds a download.
	file *os.File
}

// work is what a job does with its queue.
type work func(context.Context, *job, *dlq.Source) error

type jobView struct {
	ID      string `json:"id"`
	Kind    string `json:"kind"`
	Title   string `json:"title"`
	Running bool   `json:"running"`
	// Examined of Ready messages have been gone through, and Picked of those selected.
	Ready    int64    `json:"ready"`
	Examined int64    `json:"examined"`
	Picked   int64    `json:"picked"`
	Notes    []string `json:"notes"`
	Error    string   `json:"error"`
	// Needs names the consent without which a look was refused, or cut short: "rotate" or "hold".
	Needs string `json:"needs"`

	Groups   []groupView   `json:"groups"`
	Messages []messageView `json:"messages"`
	// Outcomes say where the messages of a replay go, and why others stay.
	Outcomes []outcomeView `json:"outcomes"`
}

func (j *job) update(change func(*jobView)) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	change(&j.view)
}

func (j *job) snapshot() jobView {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return j.view
}

func (j *job) progress(examined, picked int64) {
	j.update(func(v *jobView) { v.Examined, v.Picked = examined, picked })
}

func (j *job) note(notes ...string) {
	j.update(func(v *jobView) { v.Notes = append(slices.Clip(v.Notes), plainEach(notes)...) })
}

// jobs run one at a time, which bounds the console's memory.
type jobs struct {
	ctx     context.Context
	mutex   sync.Mutex
	list    []*job
	working sync.WaitGroup
}

func (all *jobs) start(request jobRequest, title string, run func(context.Context, *job) error) (jobView, error) {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	if last := len(all.list) - 1; last >= 0 && all.list[last].snapshot().Running {
		return jobView{}, fmt.Errorf("%s is still running: wait for it, or stop it", all.list[last].snapshot().Title)
	}
	if all.ctx.Err() != nil {
		return jobView{}, errors.New("the console is stopping")
	}
	ctx, stop := context.WithCancelCause(all.ctx)
	j := &job{request: request, stop: func() { stop(errors.New("it was stopped")) }, view: jobView{
		ID: rand.Text(), Kind: request.Kind, Title: title, Running: true, Notes: []string{}, Groups: []groupView{}, Messages: []messageView{}, Outcomes: []outcomeView{},
	}}
	if len(all.list) == keptJobs {
		all.list[0].removeFile()
		all.list = all.list[1:]
	}
	all.list = append(all.list, j)
	all.working.Go(func() {
		defer j.stop()
		problem := describeProblems(run(ctx, j))
		j.update(func(v *jobView) { v.Running, v.Error = false, problem })
	})
	return j.snapshot(), nil
}

func (all *jobs) find(id string) (*job, error) {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	for _, j := range all.list {
		if j.snapshot().ID == id {
			return j, nil
		}
	}
	return nil, errors.New("that is too long ago: do it again")
}

// latest is nil unless the newest job is running, or was confirmed.
func (all *jobs) latest() *jobView {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	if len(all.list) == 0 {
		return nil
	}
	newest := all.list[len(all.list)-1]
	if view := newest.snapshot(); view.Running || newest.request.isConfirmed {
		return &view
	}
	return nil
}

func (all *jobs) close() {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	all.working.Wait()
	for _, j := range all.list {
		j.removeFile()
	}
}

func (j *job) removeFile() {
	if j.file != nil {
		_ = j.file.Close()
		_ = os.Remove(j.file.Name())
	}
}

func (c *Console) showJob(r *http.Request) (jobView, error) {
	j, err := c.jobs.find(r.PathValue("id"))
	if err != nil {
		return jobView{}, err
	}
	return j.snapshot(), nil
}

// stopJob lets it finish the batch in hand, as Ctrl-C does.
func (c *Console) stopJob(r *http.Request) (jobView, error) {
	j, err := c.jobs.find(r.PathValue("id"))
	if err != nil {
		return jobView{}, err
	}
	j.stop()
	return j.snapshot(), nil
}
