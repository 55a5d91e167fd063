package eddy_test

import (
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"fmt"
	"log"

	"example.com/eddy"
)

// Hashing a password takes too long for a callback. The loop runs until the result is back.
func ExampleSubmit() {
	pool, err := eddy.NewPool(eddy.PoolConfig{})
	if err != nil {
		log.Fatal(err)
	}
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer loop.Close()

	ctx := context.Background()
	err = eddy.Submit(ctx, loop, pool,
		func(context.Context) ([]byte, error) { // on a worker
			return pbkdf2.Key(sha256.New, "password", []byte("salt"), 4096, 8)
		},
		func(key []byte, err error) { // on the loop
			fmt.Printf("%x %v\n", key, err)
		})
	if err == nil {
		err = loop.Run(ctx)
	}
	fmt.Println(err)
	// Output:
	// c5e478d59288c841 <nil>
	// <nil>
}
