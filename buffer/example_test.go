package buffer_test

import (
	"encoding/binary"
	"fmt"
	"log"
	"os"

	"example.com/eddy/buffer"
)

// A message is built body first, and gets its length prefix afterwards.
func Example() {
	var message, wire buffer.Buffer
	fmt.Fprintf(&message, "hello, %s", "world")
	message.Prepend(binary.BigEndian.AppendUint16(nil, uint16(message.Len())))
	message.MoveTo(&wire, message.Len())

	if prefix, ok := wire.Contiguous(2); ok {
		size := 2 + int(binary.BigEndian.Uint16(prefix))
		if frame, ok := wire.Contiguous(size); ok {
			fmt.Printf("%s\n", frame[2:])
			wire.Discard(size)
		}
	}
	// Output: hello, world
}

func ExampleBuffer_ReadLine() {
	var b buffer.Buffer
	for _, packet := range []string{"HELO exa", "mple.com\r", "\n\nQUIT\nrest"} {
		b.WriteString(packet)
		for {
			line, ok := b.ReadLine(nil, buffer.LFOrCRLF)
			if !ok {
				break
			}
			fmt.Printf("%q\n", line)
		}
	}
	fmt.Println(b.Len(), "bytes wait")
	// Output:
	// "HELO example.com"
	// ""
	// "QUIT"
	// 4 bytes wait
}

func ExampleBuffer_Reserve() {
	var b buffer.Buffer
	n := binary.PutUvarint(b.Reserve(binary.MaxVarintLen64), 300)
	if err := b.Commit(n); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("% x\n", b.Front())
	// Output: ac 02
}

func ExampleBuffer_ShareTo() {
	var news buffer.Buffer
	news.AppendRef([]byte("extra!\n"), func() { fmt.Println("released") })
	readers := make([]buffer.Buffer, 2)
	for i := range readers {
		news.ShareTo(&readers[i])
	}
	news.Reset()
	for i := range readers {
		if _, err := readers[i].WriteTo(os.Stdout); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// extra!
	// extra!
	// released
}

func ExampleBuffer_AppendFile() {
	f, err := os.Open("doc.go")
	if err != nil {
		log.Fatal(err)
	}
	r := buffer.NewFileRange(f, 3, 14, func() { f.Close() })
	defer r.Release()

	var b buffer.Buffer
	if err := b.AppendFile(r); err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(b.FileLen(), "bytes unread")
	fmt.Printf("%s\n", b.Front())
	// Output:
	// 14 bytes unread
	// Package buffer
}
