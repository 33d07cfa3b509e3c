// Package dashboard draws the controller's pages. They are rendered here, where html/template keeps
// every device's words as text, and a small script refreshes them and calls the API for the buttons.
package dashboard

import (
	"bytes"
	"embed"
	"errors"
	"html/template"
	"log/slog"
	"net/http"
	"net/url"
	"sync"

	"edged/fleet/internal/api"
	"edged/fleet/internal/archive"
	"edged/fleet/internal/coordinator"
	"edged/fleet/internal/store"
)

//go:embed pages static
var files embed.FS

// Nothing from elsewhere may load, and no script or style in a page may run.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(helpers).ParseFS(files, "pages/*.html"))
})

// Dashboard holds what the pages show.
type Dashboard struct {
	Fleet    *coordinator.View
	Archive  *archive.Archive
	DB       *store.DB
	Warnings func() []string
	Identify func(*http.Request) (api.Holder, error)
	Log      *slog.Logger
}

// page is one answer, before its frame is put around it.
type page struct {
	template string
	Title    string
	Section  string
	Holder   api.Holder
	Data     any
}

// Mount adds the pages to mux.
func (d Dashboard) Mount(mux *http.ServeMux) {
	for pattern, build := range map[string]func(*http.Request) (page, error){
		"GET /{$}": d.fleet, "GET /devices/{id}": d.device, "GET /rollouts": d.rollouts, "GET /rollouts/{id}": d.rollout,
		"GET /releases": d.releases, "GET /audit": d.audit,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, req *http.Request) { d.serve(w, req, build) })
	}
	mux.HandleFunc("GET /sign-in", func(w http.ResponseWriter, _ *http.Request) {
		d.render(w, http.StatusOK, page{template: "sign-in", Title: "Sign in"})
	})
	mux.HandleFunc("GET /static/{name}", func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "max-age=60")
		http.ServeFileFS(w, req, files, "static/"+req.PathValue("name"))
	})
}

func (d Dashboard) serve(w http.ResponseWriter, req *http.Request, build func(*http.Request) (page, error)) {
	holder, err := d.Identify(req)
	if err == nil && holder.Role == "" {
		http.Redirect(w, req, "/sign-in?next="+url.QueryEscape(req.URL.RequestURI()), http.StatusSeeOther)
		return
	}
	var p page
	if err == nil {
		p, err = build(req)
	}
	status := http.StatusOK
	if errors.Is(err, api.ErrUnknown) {
		status, p = http.StatusNotFound, page{template: "error", Title: "Not found", Data: err.Error()}
	} else if err != nil {
		status, p = http.StatusInternalServerError, page{template: "error", Title: "The controller cannot show this", Data: err.Error()}
	}
	p.Holder = holder
	d.render(w, status, p)
}

func (d Dashboard) render(w http.ResponseWriter, status int, p page) {
	var out bytes.Buffer
	if err := templates().ExecuteTemplate(&out, p.template+".html", p); err != nil {
		d.Log.Error("cannot draw a page", "page", p.template, "error", err)
		http.Error(w, "The controller cannot draw this page: see its log.", http.StatusInternalServerError)
		return
	}
	for name, value := range map[string]string{"Content-Type": "text/html; charset=utf-8", "Content-Security-Policy": contentPolicy,
		"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store", "Referrer-Policy": "same-origin"} {
		w.Header().Set(name, value)
	}
	w.WriteHeader(status)
	_, _ = out.WriteTo(w) // fails only if the browser has gone
}
