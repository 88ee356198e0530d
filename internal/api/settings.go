package api

import (
	"errors"
	"strings"

	"github.com/retaind/retaind/internal/settings"
	"github.com/retaind/retaind/internal/view"
)

func (s *server) settings(r *request) (any, error) {
	return settings.Read(r.Context(), s.Worker, r.caller, r.scope)
}

func (s *server) changeSettings(r *request) (any, error) {
	var patch view.SettingsPatch
	if r.decode(&patch, "any of "+strings.Join(view.SettingNames(), ", ")); r.err != nil {
		return nil, r.err
	}
	err := settings.Change(r.Context(), s.Worker, r.caller, r.scope, patch)
	if bad, ok := errors.AsType[settings.Invalid](err); ok {
		return nil, invalid("%v", bad)
	} else if err != nil {
		return nil, err
	}
	return s.settings(r)
}
