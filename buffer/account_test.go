package buffer_test

import (
	"sync"
	"testing"

	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
)

func TestSharedBytesCountOnceUntilTheLastHolderLetsGo(t *testing.T) {
	const size, chunkCost = 64 << 10, 64
	var account buffer.Account
	var payload buffer.Buffer
	payload.SetAccount(&account)
	payload.Write(corpus[:size])
	holders := make([]buffer.Buffer, 10_000)
	for i := range holders {
		holders[i].SetAccount(&account)
		payload.ShareTo(&holders[i])
	}
	payload.Reset()
	for i := range holders {
		assert.MustEqual(t, "Total", account.Total(), size+(len(holders)-i)*chunkCost)
		assert.MustEqual(t, "Footprint", holders[i].Footprint(), chunkCost)
		assert.MustEqual(t, "Retained", holders[i].Retained(), size+chunkCost)
		holders[i].Reset()
	}
	assert.MustEqual(t, "Total at the end", account.Total(), 0)
}

func TestAccountsOnSeveralGoroutinesShareOnePayload(t *testing.T) {
	var home buffer.Account
	var payload buffer.Buffer
	payload.SetAccount(&home)
	for range 50 {
		payload.Write(corpus[:100_000])
		var sharing, done sync.WaitGroup
		for range 4 {
			sharing.Add(1)
			done.Go(func() {
				var account buffer.Account
				var a, b buffer.Buffer
				a.SetAccount(&account)
				b.SetAccount(&account)
				payload.ShareTo(&a)
				sharing.Done()
				a.ShareTo(&b)
				a.Reset()
				if got, want := account.Total(), buffer.Recount(&b); got != want {
					t.Errorf("Total: got %d, want %d", got, want)
				}
				b.Reset()
			})
		}
		sharing.Wait()
		payload.Reset()
		done.Wait()
		assert.MustEqual(t, "Total of the source", home.Total(), 0)
	}
}
