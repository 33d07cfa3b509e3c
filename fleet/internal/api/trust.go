package api

import "time"

// Token describes an enrolment token, without its secret.
type Token struct {
	ID       string    `json:"id"`
	UsesLeft int       `json:"uses_left"`
	Expires  time.Time `json:"expires"`
}
