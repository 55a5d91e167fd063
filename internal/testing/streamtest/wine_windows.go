package streamtest

import "golang.org/x/sys/windows"

// UnderWine says that Windows is played by Wine, which has no Unix sockets, and shows a reset as an
// end of file to a socket that is being polled.
var UnderWine = windows.NewLazySystemDLL("ntdll.dll").NewProc("wine_get_version").Find() == nil
