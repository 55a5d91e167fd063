package eddy_test

import (
	"errors"
	"strings"
	"testing"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
)

func chosen(t *testing.T, config eddy.Config) eddy.Backend {
	t.Helper()
	return eddytest.NewLoop(t, config).Backend()
}

func wantNoBackend(t *testing.T, config eddy.Config, cause string) {
	t.Helper()
	_, err := eddy.New(config)
	if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), cause) {
		t.Fatalf("%+v: got error %v, want one about %s", config, err, cause)
	}
	for _, b := range eddy.Backends() {
		if !strings.Contains(err.Error(), b.Name+" (features: "+b.Features.String()) {
			t.Errorf("%q does not offer %s", err, b.Name)
		}
	}
}

func TestEveryListedBackendCanBeChosen(t *testing.T) {
	all := eddy.Backends()
	for _, b := range all {
		for _, name := range []string{b.Name, " " + strings.ToUpper(b.Name) + "\r\n"} {
			t.Setenv("EDDY_BACKEND", name)
			assert.Equal(t, "the environment's choice", chosen(t, eddy.Config{}), b)
			t.Setenv("EDDY_BACKEND", "nonesuch")
			assert.Equal(t, "the program's choice", chosen(t, eddy.Config{Backend: name}), b)
		}
	}
	t.Setenv("EDDY_BACKEND", "")
	assert.Equal(t, "the default", chosen(t, eddy.Config{}), all[0])
}

func TestExcludedBackendsArePassedOver(t *testing.T) {
	t.Setenv("EDDY_BACKEND", eddy.Backends()[0].Name)
	excluded := []string{"one of another system"}
	for _, b := range eddy.Backends() {
		assert.Equal(t, "the best that is left", chosen(t, eddy.Config{Exclude: excluded}), b)
		excluded = append(excluded, strings.ToUpper(b.Name))
		wantNoBackend(t, eddy.Config{Backend: b.Name, Exclude: excluded}, "Exclude")
	}
	wantNoBackend(t, eddy.Config{Exclude: excluded}, "Exclude")
}

func TestRequiredFeaturesOutrankTheEnvironment(t *testing.T) {
	all := eddy.Backends()
	t.Setenv("EDDY_BACKEND", all[len(all)-1].Name)
	for _, feature := range []eddy.Features{eddy.EdgeTriggering, eddy.EarlyClose, eddy.ConstantTime, eddy.Embeddable, eddy.HangUpAlone} {
		var offered eddy.Features
		for _, b := range all {
			offered |= b.Features
			if b.Features&feature == 0 {
				wantNoBackend(t, eddy.Config{Backend: b.Name, Require: feature}, "Require")
			}
		}
		if offered&feature == 0 {
			wantNoBackend(t, eddy.Config{Require: feature}, "Require")
		} else {
			assert.Equal(t, "the feature", chosen(t, eddy.Config{Require: feature}).Features&feature, feature)
		}
	}
}

func TestUnknownBackendIsRefusedNamingWhoAsked(t *testing.T) {
	t.Setenv("EDDY_BACKEND", "nonesuch")
	wantNoBackend(t, eddy.Config{}, `"nonesuch" for EDDY_BACKEND`)
	wantNoBackend(t, eddy.Config{Backend: "other"}, `"other" for Config.Backend`)
}

func TestFeaturesString(t *testing.T) {
	assert.Equal(t, "no features", eddy.Features(0).String(), "none")
	assert.Equal(t, "two features", (eddy.EarlyClose | eddy.Embeddable).String(), "EarlyClose|Embeddable")
}
