package web

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/folder"
	"edged/fleet/internal/store"
)

const (
	ticketLifetime  = 10 * time.Minute
	sessionLifetime = 7 * 24 * time.Hour
	ticketPrefix    = "edgedlink1_"
)

var (
	validHolder  = regexp.MustCompile(`^[a-z0-9][a-z0-9@._-]{0,63}$`)
	ticketInText = regexp.MustCompile(ticketPrefix + `[A-Z2-7]+`)
	// The audit log has these as actors of its own.
	reservedHolders = []string{"controller", "device"}

	errCredentials = withStatus{fmt.Errorf("the controller refused the credentials: send the content of its %s, or a token from 'edgectl access add', as a bearer token", folder.APIToken), http.StatusUnauthorized}
)

// cookieName differs from fleet to fleet, since browsers share cookies between the ports of one host.
func (s *Server) cookieName() string {
	return fmt.Sprintf("edged_%.4x", s.Authority.Certificate.SubjectKeyId)
}

// identify returns a holder with no role if the request has no good credentials.
func (s *Server) identify(req *http.Request) (api.Holder, error) {
	if scheme, token, _ := strings.Cut(req.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return s.DB.HolderOf(req.Context(), strings.TrimSpace(token))
	}
	if cookie, err := req.Cookie(s.cookieName()); err == nil {
		return s.DB.Lender(req.Context(), store.Session, cookie.Value)
	}
	return api.Holder{}, nil
}

func (s *Server) authorize(needed access, req *http.Request) (holder api.Holder, err error) {
	// A browser sends the cookie with whatever another site makes it ask for.
	if new(http.CrossOriginProtection).Check(req) != nil {
		return holder, withStatus{errors.New("a page of another site may not change this fleet"), http.StatusForbidden}
	}
	if needed.role == "" {
		return holder, nil
	}
	switch holder, err = s.identify(req); {
	case err != nil:
	case holder.Role == "":
		err = errCredentials
	case needed.role == api.Operator && holder.Role != api.Operator:
		err = withStatus{fmt.Errorf("%s may only look: this needs an operator's token", holder.Name), http.StatusForbidden}
	}
	return holder, err
}

func (s *Server) holders(req *http.Request) (any, error) { return s.DB.Holders(req.Context()) }

func (s *Server) grant(req *http.Request, request api.Holder) (any, error) {
	name, role := strings.ToLower(strings.TrimSpace(request.Name)), strings.ToLower(strings.TrimSpace(request.Role))
	switch describe(req, name, "as "+role); {
	case !validHolder.MatchString(name) || slices.Contains(reservedHolders, name):
		return nil, badRequest(fmt.Errorf("%.80q cannot name a token: use up to 64 letters, digits and @ . _ -, and neither controller nor device", name))
	case role != api.Viewer && role != api.Operator:
		return nil, badRequest(fmt.Errorf("there is no role %.40q: use viewer or operator", role))
	}
	token := api.NewToken()
	return api.Secret{Token: token}, s.DB.AddHolder(req.Context(), token, name, role)
}

func (s *Server) revoke(req *http.Request) (any, error) {
	return struct{}{}, s.DB.RemoveHolder(req.Context(), strings.ToLower(strings.TrimSpace(req.PathValue("name"))))
}

func (s *Server) ticket(req *http.Request) (any, error) {
	ticket := ticketPrefix + rand.Text()
	return api.Secret{Token: ticket}, s.DB.Lend(req.Context(), store.Ticket, ticket, callOf(req).holder.Name, ticketLifetime)
}

// signIn trades a token, a ticket or a whole link for a cookie.
func (s *Server) signIn(req *http.Request, request api.Secret) (any, error) {
	secret := strings.Trim(request.Token, " \t\r\n\"'\uFEFF")
	holder, err := s.DB.HolderOf(req.Context(), secret)
	if ticket := ticketInText.FindString(secret); ticket != "" {
		holder, err = s.DB.Lender(req.Context(), store.Ticket, ticket)
		if err == nil && holder.Role == "" {
			// A used link is no reason to turn away a browser that is signed in.
			if current, err := s.identify(req); err != nil || current.Role != "" {
				return current, err
			}
		}
	}
	if err != nil {
		return nil, err
	} else if holder.Role == "" {
		return nil, withStatus{errors.New("that token is unknown, or the link has been used or has expired: run 'edgectl dashboard' for a new link"), http.StatusUnauthorized}
	}
	session := rand.Text()
	if err := errors.Join(s.DB.Lend(req.Context(), store.Session, session, holder.Name, sessionLifetime),
		s.DB.Audit(req.Context(), api.Entry{Actor: holder.Name, Action: "access.signed_in", Subject: holder.Name})); err != nil {
		return nil, err
	}
	s.setCookie(req, session, int(sessionLifetime.Seconds()))
	return holder, nil
}

func (s *Server) signOut(req *http.Request) (any, error) {
	if cookie, absent := req.Cookie(s.cookieName()); absent == nil {
		if _, err := s.DB.EndLoan(req.Context(), cookie.Value); err != nil {
			return nil, err
		}
	}
	s.setCookie(req, "", -1)
	return struct{}{}, nil
}

// setCookie allows links from other sites, such as a chat's, to arrive signed in. Those can only read.
func (s *Server) setCookie(req *http.Request, value string, maxAge int) {
	cookie := http.Cookie{Name: s.cookieName(), Value: value, Path: "/", MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: req.TLS != nil || strings.HasPrefix(req.Header.Get("Origin"), "https:")}
	callOf(req).header.Add("Set-Cookie", cookie.String())
}

func (s *Server) auditLog(req *http.Request) (any, error) {
	before, limit, err := page(req)
	if err != nil {
		return nil, err
	}
	return s.DB.Entries(req.Context(), store.AuditQuery{Before: before, Limit: limit, Search: strings.TrimSpace(req.FormValue("search"))})
}
