package redact

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/url"
	"regexp"
	"strings"
	"sync"
)

// The patterns are compiled when first needed, so that an idle daemon pays nothing for them.
var (
	urlPattern    = lazyPattern(`([A-Za-z][A-Za-z0-9+.-]*://)(?:[^\s"]*@)?([^\s"/?#]*)([/?#](?:[^\s"]*[^\s",;:.)])?)?`)
	quotedPattern = lazyPattern(`"(?:[^"\\]|\\.)*"?`)
	// These two are a function's arguments and a register's content, as Go prints them in a crash.
	argumentsPattern = lazyPattern(`\([{}0-9a-fx?_., ]*0x[{}0-9a-fx?_., ]*\)$`)
	registerPattern  = lazyPattern(`^\s*[a-z][a-z0-9]{1,5}\s+0x[0-9a-f]+$`)
)

func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// URLs cuts each URL in text to its scheme and host, since a key can stand in any other part.
func URLs(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	return urlPattern().ReplaceAllString(text, "$1$2")
}

// Address is URLs for a text that may be one URL, which can then have spaces and quotes in it.
func Address(text string) string {
	address, err := url.Parse(strings.TrimSpace(text))
	if err != nil || address.Host == "" {
		return URLs(text)
	}
	return address.Scheme + "://" + address.Host
}

// Quoted empties each quotation in text. Package net/http quotes what callers and servers sent, in its errors and its log.
func Quoted(text string) string { return quotedPattern().ReplaceAllString(text, `"…"`) }

// TraceLine takes out of a line of a Go program's crash the words of memory, which may be those of an input.
// It is empty for a line that has nothing else.
func TraceLine(line string) string {
	if !strings.Contains(line, "0x") {
		return line
	}
	if registerPattern().MatchString(line) {
		return ""
	}
	return argumentsPattern().ReplaceAllString(line, "(...)")
}

// HTTPError is a client's failure without the URL, which a redirect may have signed, and without any words of the server's.
func HTTPError(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	_, ofNetwork := errors.AsType[*net.OpError](err)
	_, ofCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case ofNetwork, ofCertificate, notTLS, errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return err
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("it closed the connection")
	}
	return errors.New(URLs(Quoted(err.Error())))
}
