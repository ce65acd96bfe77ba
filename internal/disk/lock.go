package disk

import (
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gofrs/flock"
)

// Lock is a flock on a file, or on a directory itself. The kernel drops it when
// its holder dies, and children do not inherit it.
type Lock struct {
	path  string
	isDir bool
}

// FileLock is the lock on a file that is made when first needed.
func FileLock(path string) Lock { return Lock{path: path} }

// DirLock is the lock on an existing directory.
func DirLock(path string) Lock { return Lock{path: path, isDir: true} }

func (l Lock) open() (*flock.Flock, error) {
	if l.isDir {
		return flock.New(l.path, flock.SetFlag(os.O_RDONLY)), nil
	}
	return flock.New(l.path, flock.SetPermissions(FileMode)), MakeDir(filepath.Dir(l.path))
}

func releaser(lock *flock.Flock) func() {
	return func() { _ = lock.Unlock() }
}

// Wait takes the lock, in its turn. release may be called more than once.
func (l Lock) Wait(ctx context.Context) (release func(), err error) {
	if release, err := l.Try(); release != nil || err != nil {
		return release, err
	}
	lock, err := l.open()
	if err != nil {
		return nil, err
	}
	taken := make(chan error)
	go func() {
		select {
		case taken <- lock.Lock():
		case <-ctx.Done():
			_ = lock.Unlock()
		}
	}()
	select {
	case err := <-taken:
		return releaser(lock), err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Try takes the lock if it is free. release is nil if it is not.
func (l Lock) Try() (release func(), err error) {
	lock, err := l.open()
	if err != nil {
		return nil, err
	}
	if taken, err := lock.TryLock(); !taken {
		return nil, err
	}
	return releaser(lock), nil
}

// Share takes the lock beside other sharers. While any has it, Try fails.
func (l Lock) Share() (release func(), err error) {
	lock, err := l.open()
	if err != nil {
		return nil, err
	}
	return releaser(lock), lock.RLock()
}

// Held reports whether someone holds the lock. It can make a Try at the same
// instant fail, so probe only locks that are taken with Wait.
func (l Lock) Held() bool {
	lock := flock.New(l.path, flock.SetFlag(os.O_RDONLY))
	defer releaser(lock)()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// Pool is a number of locks, any one of which will do. Their files are Prefix and a number.
type Pool struct {
	Prefix string
	Size   int
}

func (p Pool) lock(i int) Lock { return FileLock(p.Prefix + strconv.Itoa(i)) }

// Try takes a lock if one is free. release is nil if none is.
func (p Pool) Try() (release func(), err error) {
	for i := 0; i < p.Size && release == nil && err == nil; i++ {
		release, err = p.lock(i).Try()
	}
	return release, err
}

// Wait takes a free lock, or else queues for one at random. It suits locks that are held briefly.
func (p Pool) Wait(ctx context.Context) (release func(), err error) {
	if release, err := p.Try(); release != nil || err != nil {
		return release, err
	}
	return p.lock(rand.N(p.Size)).Wait(ctx)
}
