package eddy_test

import (
	"context"
	"fmt"
	"log"

	"example.com/eddy"
)

// Loops talk to each other by posting.
func ExampleGroup() {
	group, err := eddy.NewGroup(2, eddy.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer group.Close()

	first, second := group.Loops()[0], group.Loops()[1]
	first.After(0, func() {
		fmt.Println("ping")
		_ = second.Remote().Post(func() {
			fmt.Println("pong")
			group.Stop()
		})
	})
	fmt.Println(group.Run(context.Background()))
	// Output:
	// ping
	// pong
	// <nil>
}
