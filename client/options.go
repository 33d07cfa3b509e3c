package client

import (
	"context"
	"net/http"
	"strings"
	"time"
)

type (
	headersKey  struct{}
	truncateKey struct{}
	classesKey  struct{}
)

// WithDeadline tells the daemon how soon requests made with the returned context
// should be answered, so that it can pick a variant that is fast enough.
func WithDeadline(ctx context.Context, within time.Duration) context.Context {
	return withHeader(ctx, "Edged-Deadline", strings.Replace(within.String(), "µ", "u", 1))
}

// WithLowestVariant names the lightest variant that may answer requests made with the returned context.
func WithLowestVariant(ctx context.Context, variant string) context.Context {
	return withHeader(ctx, "Edged-Lowest-Variant", variant)
}

// WithLocalOnly keeps requests made with the returned context on the device, even if it has a remote endpoint to fall back on.
func WithLocalOnly(ctx context.Context) context.Context {
	return withHeader(ctx, "Edged-Local-Only", "1")
}

// WithTruncation lets Embed cut a text that is too long for the model, in requests made with the returned context.
// Prediction.Truncated then lists those that were cut.
func WithTruncation(ctx context.Context) context.Context {
	return context.WithValue(ctx, truncateKey{}, true)
}

// WithClasses has Predict and PredictFrame find only these classes, in requests made with the returned context.
// Each is a label without a comma, or an index. With none, they find all.
func WithClasses(ctx context.Context, classes ...string) context.Context {
	return context.WithValue(ctx, classesKey{}, strings.Join(classes, ","))
}

func withHeader(ctx context.Context, name, value string) context.Context {
	header := headersOf(ctx)
	header.Set(name, value)
	return context.WithValue(ctx, headersKey{}, header)
}

// headersOf returns a copy of what the options have put in ctx.
func headersOf(ctx context.Context) http.Header {
	if header, ok := ctx.Value(headersKey{}).(http.Header); ok {
		return header.Clone()
	}
	return http.Header{}
}
