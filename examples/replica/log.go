package main

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
)

// An entryLog is a list of lines that outlives a crash.
type entryLog interface {
	Entries() []string
	Append(entry string) error

	// Find returns the position of the entry that has the same ID.
	Find(entry string) (position int, found bool)
}

type memoryLog struct {
	entries   []string
	positions map[string]int // by ID
}

func newMemoryLog() *memoryLog { return &memoryLog{positions: make(map[string]int)} }

func idOf(entry string) string {
	id, _, _ := strings.Cut(entry, " ")
	return id
}

func (l *memoryLog) Entries() []string { return l.entries }

func (l *memoryLog) Append(entry string) error {
	l.positions[idOf(entry)] = len(l.entries)
	l.entries = append(l.entries, entry)
	return nil
}

func (l *memoryLog) Find(entry string) (int, bool) {
	position, found := l.positions[idOf(entry)]
	return position, found
}

// A fileLog makes its loop wait for the disk, which is simple, and bounds the rate of entries.
type fileLog struct {
	*memoryLog
	file *os.File
	size int64 // of the whole lines; a crash or a failed write may have left part of one after them
}

func openFileLog(path string) (*fileLog, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(file)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	l := &fileLog{newMemoryLog(), file, int64(bytes.LastIndexByte(text, '\n') + 1)}
	for line := range strings.Lines(string(text[:l.size])) {
		_ = l.memoryLog.Append(strings.TrimSuffix(line, "\n"))
	}
	return l, nil
}

func (l *fileLog) Append(entry string) error {
	if err := l.file.Truncate(l.size); err != nil {
		return err
	}
	n, err := l.file.WriteAt([]byte(entry+"\n"), l.size)
	if err := errors.Join(err, l.file.Sync()); err != nil {
		return err
	}
	l.size += int64(n)
	return l.memoryLog.Append(entry)
}
