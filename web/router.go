package web

// A routeMatch is what a router has found in a request's path.
type routeMatch struct{}

func (*routeMatch) reset() {}
