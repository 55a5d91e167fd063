module example.com/eddy

go 1.26.0

require golang.org/x/sys v0.50.0

require golang.org/x/net v0.64.0
