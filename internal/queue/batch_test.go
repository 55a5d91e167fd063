package queue

import "testing"

func TestBatchKeepsItsOrderAndFreesTheBlocksOfABurst(t *testing.T) {
	var q Batch[int]
	for _, n := range []int{1, blockSize, blockSize + 1, 2 * keptBlocks * blockSize, 3} {
		for i := range n {
			q.Push(i)
		}
		q.Rewind()
		for i := range n {
			if q.Len() != n-i || q.Front() != i {
				t.Fatalf("%d items, and the first is %d; want %d and %d", q.Len(), q.Front(), n-i, i)
			}
			if got := q.Pop(); got != i {
				t.Fatalf("got %d, want %d", got, i)
			}
		}
		q.Rewind()
		if len(q.blocks) > keptBlocks {
			t.Fatalf("%d blocks are kept", len(q.blocks))
		}
	}
}
