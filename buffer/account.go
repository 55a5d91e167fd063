package buffer

import "sync/atomic"

var lastAccountID atomic.Uint64

// An Account adds up the memory of a set of buffers, which join it through
// [Buffer.SetAccount]. The zero value is ready to use and must not be copied.
// An account and its buffers are used by one goroutine at a time, except as the
// source of [Buffer.ShareTo]. They may share bytes with any other buffers.
type Account struct {
	_     noCopy
	id    uint64 // not zero once a buffer has joined
	total int
	// The account holds a block through the chunk that owns it, which the block
	// records, or through chunks that borrow it, which are counted here.
	borrowers map[*block]int
}

// Total returns, in constant time, how much memory of this package's the
// account's buffers keep alive, plus a small cost for each chunk. A block counts
// whole and once, however many of them share it. Memory added by reference and
// file ranges count only that small cost.
func (a *Account) Total() int { return a.total }

// SetAccount moves b, with what it holds, to the account a, or out of its
// account if a is nil. [Buffer.Reset] does not change the account. A buffer that
// is dropped while it holds bytes stays counted, and the account may keep them
// alive.
func (b *Buffer) SetAccount(a *Account) {
	if a == b.account {
		return
	}
	if a != nil && a.id == 0 {
		a.id = lastAccountID.Add(1)
	}
	b.countAll(-1)
	b.account = a
	b.countAll(+1)
}

func (b *Buffer) countAll(sign int) {
	if b.account == nil {
		return
	}
	for c := b.head; c != nil; c = c.next {
		b.account.count(c, sign)
	}
	if x := b.extra; x != nil && x.spare != nil {
		b.account.count(x.spare, sign)
	}
}

// count adds c to the total, or with a negative sign takes it out.
func (a *Account) count(c *chunk, sign int) {
	a.total += sign * chunkCost
	k := c.block
	if c.owner {
		var id uint64
		if sign > 0 {
			id = a.id
		}
		if k.exclusive() {
			k.account = id
		} else {
			atomic.StoreUint64(&k.account, id)
			if a.borrowers[k] > 0 {
				return
			}
		}
	} else if !c.shared() {
		return
	} else if alone := a.countBorrower(k, sign); !alone {
		return
	}
	a.total += sign * len(k.mem)
}

// countBorrower records that a borrower of k has come or gone, and reports
// whether the account has no other hold on k.
func (a *Account) countBorrower(k *block, sign int) (alone bool) {
	if a.borrowers == nil {
		a.borrowers = make(map[*block]int)
	}
	before := a.borrowers[k]
	after := before + sign
	if after == 0 {
		delete(a.borrowers, k)
	} else {
		a.borrowers[k] = after
	}
	return min(before, after) == 0 && atomic.LoadUint64(&k.account) != a.id
}
