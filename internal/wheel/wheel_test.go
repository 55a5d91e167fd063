package wheel_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"example.com/eddy/internal/wheel"
)

type entry struct {
	id       int
	deadline int64
}

// modelled is a wheel beside its model, a slice in the order of expiry.
type modelled struct {
	*testing.T
	random *rand.Rand
	now    int64
	wheel  wheel.Wheel[int]
	nodes  [200]wheel.Node[int]
	model  []entry
}

func (w *modelled) forget(id int) {
	w.model = slices.DeleteFunc(w.model, func(e entry) bool { return e.id == id })
}

func (w *modelled) set(id int, deadline int64) {
	w.nodes[id].Owner = id
	w.wheel.Set(&w.nodes[id], deadline)
	w.forget(id)
	w.model = append(w.model, entry{id, deadline})
	slices.SortStableFunc(w.model, func(a, b entry) int { return cmp.Compare(a.deadline, b.deadline) })
}

// later returns a time up to 2^bits from now, with every magnitude as likely as any other.
func (w *modelled) later(bits int) int64 {
	return w.now + min(w.random.Int64N(1<<w.random.IntN(bits+1)), wheel.Never-1-w.now)
}

func (w *modelled) someDeadline(bits int) int64 {
	switch kind := w.random.IntN(10); {
	case kind == 0:
		return []int64{math.MinInt64, -1, 0, w.now - 1, w.now, wheel.Never}[w.random.IntN(6)]
	case kind == 1 && len(w.model) > 0:
		return w.model[w.random.IntN(len(w.model))].deadline
	}
	return w.later(bits)
}

func (w *modelled) expire(now int64, bits int) {
	w.now = now
	var got, want []int
	for len(w.model) > 0 && w.model[0].deadline <= now {
		want, w.model = append(want, w.model[0].id), w.model[1:]
	}
	w.wheel.Expire(now, func(id int) {
		if got = append(got, id); w.random.IntN(4) == 0 {
			w.set(id, max(w.someDeadline(bits), now+1))
		}
	})
	if !slices.Equal(got, want) {
		w.Fatalf("at %d: expired %v, want %v", now, got, want)
	}
	if next := w.wheel.Next(); next <= now && (len(w.model) == 0 || w.model[0].deadline > now) {
		w.Fatalf("at %d: Next is %d with nothing due, so a loop would spin", now, next)
	}
}

func (w *modelled) check() {
	switch next := w.wheel.Next(); {
	case len(w.model) == 0 && next != wheel.Never:
		w.Fatalf("Next is %d in an empty wheel", next)
	case len(w.model) > 0 && next > max(w.model[0].deadline, w.now):
		w.Fatalf("Next is %d, after the deadline %d", next, w.model[0].deadline)
	}
}

func TestAgreesWithASortedSlice(t *testing.T) {
	for bits := 8; bits <= 62; bits++ {
		t.Run(fmt.Sprint("seed ", bits), func(t *testing.T) {
			w := &modelled{T: t, random: rand.New(rand.NewPCG(uint64(bits), 0))}
			for range 3000 {
				switch id, op := w.random.IntN(len(w.nodes)), w.random.IntN(10); {
				case op < 6:
					w.set(id, w.someDeadline(bits))
				case op < 7:
					w.wheel.Remove(&w.nodes[id])
					w.forget(id)
				case op < 9 || w.wheel.Next() == wheel.Never:
					w.expire(w.later(bits-8), bits)
				default:
					w.expire(max(w.wheel.Next(), w.now), bits)
				}
				w.check()
			}
			for n := range w.wheel.All() {
				if !slices.Contains(w.model, entry{n.Owner, n.Deadline()}) {
					t.Fatalf("All yields %d at %d, which is not in the model", n.Owner, n.Deadline())
				}
				w.wheel.Remove(n)
				w.forget(n.Owner)
			}
			if w.check(); len(w.model) > 0 {
				t.Fatalf("All missed %v", w.model)
			}
		})
	}
}

func TestNextIsExactWhenNothingMoves(t *testing.T) {
	var w wheel.Wheel[int]
	nodes := make([]wheel.Node[int], 62)
	for i := range nodes {
		w.Set(&nodes[i], 1<<i+12345)
	}
	for i := range nodes {
		if got, want := w.Next(), nodes[i].Deadline(); got != want {
			t.Fatalf("Next is %d, want %d", got, want)
		}
		w.Expire(w.Next(), func(int) {})
	}
}
