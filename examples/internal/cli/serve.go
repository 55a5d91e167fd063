package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"example.com/eddy"
	"example.com/eddy/stream"
)

const grace = 10 * time.Second

// Serve says where srv listens, and runs its group until SIGINT or SIGTERM. Open connections then
// have 10 s to finish, or until a second signal.
func Serve(group *eddy.Group, srv *stream.Server) error {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		ctx, cancel := context.WithTimeout(context.Background(), grace)
		go func() {
			<-signals
			cancel()
		}()
		_ = srv.Shutdown(ctx) // fails only to say that some connections were cut
		group.Stop()
	}()
	fmt.Printf("listening on %s with %s\n", srv.Addr(), group.Loops()[0].Backend().Name)
	return errors.Join(group.Run(context.Background()), group.Close())
}
