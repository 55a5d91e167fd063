package clienttest_test

import (
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest/sim"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/web"
)

func TestRequestGoesOutOnALoopThatPutsOffFedWatchers(t *testing.T) {
	for _, config := range []eddy.Config{{MaxBatch: 1}, {Budget: eddy.Budget{Callbacks: 1}}} {
		s, status := sim.New(t, sim.Config{}), 0
		s.AddHost("host", sim.HostConfig{Loop: config}, func(loop *eddy.Loop) error {
			assert.Must(web.NewClient(loop, web.ClientConfig{})).Get(t.Context(), "http://host/", func(r web.Response, err error) {
				assert.OK(t, err)
				status = r.Status()
			})
			_, err := web.Listen(loop, "tcp", ":80", func(w web.Writer, _ web.Request) { w.Text(200, "") }, web.Config{})
			return err
		})
		s.RunUntil(time.Second, func() bool { return status == 200 })
	}
}
