// Package dashboard draws the controller's pages. They are rendered here, where html/template keeps
// every device's words as text, and a small script refreshes them and calls the API for the buttons.
package dashboard

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"io/fs"
	"log/slog"
	"net/http"
	"net/url"
	"sync"

	"edged/fleet/internal/api"
	"edged/fleet/internal/archive"
	"edged/fleet/internal/coordinator"
	"edged/fleet/internal/requests"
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
	Requests *requests.Table
	Warnings func() []string
	Identify func(*http.Request) (api.Holder, error)
	Cookie   string // the name of the one that Identify reads
	Log      *slog.Logger
}

// page is one answer, before its frame is put around it.
type page struct {
	template string
	status   int // 0 for 200
	Title    string
	Section  string
	Holder   api.Holder
	Data     any
}

// Mount adds the pages to mux, with one for every path that it does not know.
func (d Dashboard) Mount(mux *http.ServeMux) {
	for pattern, build := range map[string]func(*http.Request) (page, error){
		"GET /{$}": d.fleet, "GET /devices/{id}": d.device, "GET /rollouts": d.rollouts, "GET /rollouts/{id}": d.rollout,
		"GET /releases": d.releases, "GET /audit": d.audit,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, req *http.Request) { d.serve(w, req, build) })
	}
	mux.HandleFunc("GET /devices/{id}/results/{request}", d.download)
	mux.HandleFunc("GET /sign-in", d.signIn)
	mux.HandleFunc("GET /static/{name}", d.static)
	mux.HandleFunc("/", d.notFound)
}

type signInView struct {
	SignedIn bool
	Ended    bool // the browser has a session that is no longer good
}

// signIn is shown even to someone who is signed in, since the link that they follow may be for another role.
func (d Dashboard) signIn(w http.ResponseWriter, req *http.Request) {
	holder, err := d.Identify(req)
	v := signInView{SignedIn: holder.Role != ""}
	v.Ended = err == nil && !v.SignedIn && len(req.CookiesNamed(d.Cookie)) > 0
	d.render(w, page{template: "sign-in", Title: "Sign in", Data: v})
}

func (d Dashboard) static(w http.ResponseWriter, req *http.Request) {
	name := "static/" + req.PathValue("name")
	if _, err := fs.Stat(files, name); err != nil {
		d.notFound(w, req)
		return
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "max-age=60")
	http.ServeFileFS(w, req, files, name)
}

func (d Dashboard) notFound(w http.ResponseWriter, req *http.Request) {
	holder, _ := d.Identify(req) // without one, the page only lacks its header
	text := fmt.Sprintf("there is no page at %.200q", req.URL.Path)
	d.render(w, page{template: "error", status: http.StatusNotFound, Title: "Not found", Holder: holder, Data: text})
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
	if errors.Is(err, api.ErrUnknown) {
		p = page{template: "error", status: http.StatusNotFound, Title: "Not found", Data: err.Error()}
	} else if err != nil {
		p = page{template: "error", status: http.StatusInternalServerError, Title: "The controller cannot show this", Data: err.Error()}
	}
	p.Holder = holder
	d.render(w, p)
}

func (d Dashboard) render(w http.ResponseWriter, p page) {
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
	w.WriteHeader(cmp.Or(p.status, http.StatusOK))
	_, _ = out.WriteTo(w) // fails only if the browser has gone
}
