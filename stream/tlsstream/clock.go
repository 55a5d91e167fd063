package tlsstream

import (
	"crypto/tls"

	"example.com/eddy"
)

// simulatedConfigs holds the copy that a loop uses of each server's configuration. One for each connection would
// not do, since the session ticket keys are in it.
var simulatedConfigs = eddy.NewLocal(func(*eddy.Loop) map[*tls.Config]*tls.Config {
	return make(map[*tls.Config]*tls.Config)
}, nil)

// simulatedConfig returns config, with certificates and sessions that expire by the loop's wall clock.
func simulatedConfig(loop *eddy.Loop, config *tls.Config, client bool) *tls.Config {
	if client {
		return withWallClock(loop, config)
	}
	copies := simulatedConfigs.Get(loop)
	if copies[config] == nil {
		copies[config] = withWallClock(loop, config)
	}
	return copies[config]
}

func withWallClock(loop *eddy.Loop, config *tls.Config) *tls.Config {
	if config == nil || config.Time != nil {
		return config
	}
	config = config.Clone()
	config.Time = loop.WallClock
	if choose := config.GetConfigForClient; choose != nil {
		config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			chosen, err := choose(hello)
			return withWallClock(loop, chosen), err
		}
	}
	return config
}
