package fleet

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"edged/fleet/internal/api"
	"edged/internal/protocol/enroll"
)

// EnrolmentToken describes a token that Token made, without its secret.
type EnrolmentToken = api.Token

// EnrolmentTokens lists the tokens that have not been revoked, soonest to expire first.
func (c *Client) EnrolmentTokens(ctx context.Context) (tokens []EnrolmentToken, err error) {
	err = c.call(ctx, http.MethodGet, "/v1/tokens", nil, &tokens)
	return tokens, err
}

// RevokeEnrolmentToken takes a token, or its ID. The devices that it admitted stay.
func (c *Client) RevokeEnrolmentToken(ctx context.Context, tokenOrID string) error {
	id := strings.TrimSpace(tokenOrID)
	if len(id) != 2*enroll.TokenIDBytes {
		token, err := enroll.ParseToken(id)
		if err != nil {
			return invalid{err}
		}
		id = token.ID()
	}
	return c.call(ctx, http.MethodDelete, "/v1/tokens/"+url.PathEscape(id), nil, nil)
}
