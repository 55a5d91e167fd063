package queue

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestMapAgreesWithAList(t *testing.T) {
	var m Map[int, int]
	var want []int
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		key := random.IntN(8)
		i := slices.Index(want, key)
		switch {
		case random.IntN(4) == 0:
			m.insert(key, -key, nil, m.order.first)
			if i < 0 {
				want = slices.Insert(want, 0, key)
			}
		case random.IntN(3) == 0:
			m.Put(key, -key)
			if i < 0 {
				want = append(want, key)
			}
		case m.Delete(key) != (i >= 0):
			t.Fatalf("Delete(%d) is wrong about %v", key, want)
		case i >= 0:
			want = slices.Delete(want, i, i+1)
		}
		var got []int
		for _, value := range m.All() {
			got = append(got, -value)
		}
		if !slices.Equal(got, want) || m.Len() != len(want) {
			t.Fatalf("got %v of length %d, want %v", got, m.Len(), want)
		}
	}
}

func TestSetIsEmptiedAndRefilledWithoutAllocating(t *testing.T) {
	var s Set[int]
	allocations := testing.AllocsPerRun(100, func() {
		for key := range 5 {
			s.Add(key)
		}
		for key := range s.All() {
			if first, _ := s.First(); first != key || !s.Delete(key) {
				t.Fatalf("%d is not the first", key)
			}
		}
	})
	if allocations != 0 || s.Len() != 0 {
		t.Errorf("%v allocations, and %d keys left", allocations, s.Len())
	}
}

func TestAddFirstPutsOnlyANewKeyFirst(t *testing.T) {
	var s Set[int]
	s.AddFirst(1)
	s.Add(2)
	s.AddFirst(3)
	s.AddFirst(2)
	var got []int
	for key := range s.All() {
		got = append(got, key)
	}
	if want := []int{3, 1, 2}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
