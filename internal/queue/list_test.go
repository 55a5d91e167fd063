package queue

import (
	"math/rand/v2"
	"slices"
	"testing"

	"example.com/eddy/internal/testing/assert"
)

func TestListAgreesWithASlice(t *testing.T) {
	var list List[int]
	var links [6]Link[int]
	var want []int
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		item := random.IntN(len(links))
		if at := slices.Index(want, item); at >= 0 {
			assert.MustEqual(t, "Remove", list.Remove(&links[item]), true)
			want = slices.Delete(want, at, at+1)
		} else {
			assert.MustEqual(t, "Remove of an absent link", list.Remove(&links[item]), false)
			list.Push(&links[item], item)
			want = append(want, item)
		}
		if assert.MustEqual(t, "Len", list.Len(), len(want)); len(want) > 0 {
			assert.MustEqual(t, "Front", list.Front(), want[0])
		}
	}
}
