package wine

import "golang.org/x/sys/windows"

// Running reports whether the process runs under Wine.
var Running = windows.NewLazySystemDLL("ntdll.dll").NewProc("wine_get_version").Find() == nil
