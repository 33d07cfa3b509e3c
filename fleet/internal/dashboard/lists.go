package dashboard

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"edged/fleet/internal/api"
	"edged/fleet/internal/store"
)

// Each rollout shown goes through the whole fleet, so their page is short.
const rolloutsPerPage = 20

// listView is a page of a list that runs from newest to oldest.
type listView[T any] struct {
	Query   url.Values
	Rows    []T
	Mistake string // in the search
	Older   int64  // the ID that the next page starts below, or 0
}

// newList takes one row more than the page holds, if there is one.
func newList[T any](req *http.Request, rows []T, limit int, id func(T) int64) listView[T] {
	v := listView[T]{Query: req.URL.Query(), Rows: rows}
	if len(rows) > limit {
		v.Rows, v.Older = rows[:limit], id(rows[limit-1])
	}
	return v
}

func before(req *http.Request) int64 {
	id, _ := strconv.ParseInt(req.FormValue("before"), 10, 64) // nonsense means the newest
	return id
}

func (d Dashboard) rollouts(req *http.Request) (page, error) {
	v := newList(req, d.Fleet.Rollouts(before(req), rolloutsPerPage+1), rolloutsPerPage, func(r api.Rollout) int64 { return r.ID })
	return page{template: "rollouts", Title: "Rollouts", Section: "rollouts", Data: v}, nil
}

func (d Dashboard) audit(req *http.Request) (page, error) {
	entries, err := d.DB.Entries(req.Context(), store.AuditQuery{Before: before(req), Search: strings.TrimSpace(req.FormValue("q")), Limit: rowsPerPage + 1})
	v := newList(req, entries, rowsPerPage, func(e api.Entry) int64 { return e.ID })
	if errors.Is(err, api.ErrInvalid) {
		v.Mistake = err.Error()
		err = nil
	}
	return page{template: "audit", Title: "Audit log", Section: "audit", Data: v}, err
}

type modelView struct {
	Name     string
	Devices  int
	Spread   []segment
	Releases []api.Release
	Hidden   int // old releases that no device serves
}

func (d Dashboard) releases(*http.Request) (page, error) {
	const colours, maxUnserved = 4, 10
	var models []modelView
	for _, r := range d.Fleet.Releases() {
		if len(models) == 0 || models[len(models)-1].Name != r.Model {
			models = append(models, modelView{Name: r.Model})
		}
		m := &models[len(models)-1]
		if r.Devices == 0 && len(m.Releases) >= maxUnserved {
			m.Hidden++
			continue
		}
		if m.Releases, m.Devices = append(m.Releases, r), m.Devices+r.Devices; r.Devices > 0 {
			m.Spread = stack(append(m.Spread, segment{Label: r.Version, Tone: fmt.Sprint("shade-", len(m.Spread)%colours), Count: r.Devices})...)
		}
	}
	return page{template: "releases", Title: "Releases", Section: "releases", Data: models}, nil
}
