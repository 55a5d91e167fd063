package web

import "syscall"

// openLargeFile lets a 32-bit system open a file of 2 GiB or more. Unlike [os.OpenFile], [os.Root] does not add it.
const openLargeFile = syscall.O_LARGEFILE
