package enroll

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"edged/internal/format"
)

const (
	tokenPrefix   = "edged"
	tokenVersion  = 1
	maxTokenBytes = 8 << 10
	// SecretBytes is the length of a token's secret.
	SecretBytes = 16
	// TokenIDBytes is how much of the secret's hash names a token.
	TokenIDBytes = 6
	fixedBytes   = SecretBytes + 2*sha256.Size
)

// Base 32 survives a change of letter case, and has nothing that a shell acts on.
var tokenEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

var errGarbled = errors.New("the token is incomplete or mistyped: copy all of what 'edgectl token' printed")

// Token lets a device find its controller, recognise it, and prove that it was invited.
type Token struct {
	Secret    [SecretBytes]byte
	Authority [sha256.Size]byte // hash of the CA's certificate
	Root      [sha256.Size]byte // hash of the TUF root
	Addresses []string          // HOST:PORT of the controller's HTTPS, to try in order
}

// ID names the token without giving it away.
func (t Token) ID() string {
	sum := sha256.Sum256(t.Secret[:])
	return fmt.Sprintf("%x", sum[:TokenIDBytes])
}

func (t Token) String() string {
	body := slices.Concat(t.Secret[:], t.Authority[:], t.Root[:], []byte(strings.Join(t.Addresses, " ")))
	body = binary.BigEndian.AppendUint32(body, crc32.ChecksumIEEE(body))
	return fmt.Sprintf("%s%d_%s", tokenPrefix, tokenVersion, tokenEncoding.EncodeToString(body))
}

// ParseToken ignores the spaces, line breaks, quotes and letter case that copying adds.
func ParseToken(text string) (Token, error) {
	if len(text) > maxTokenBytes {
		return Token{}, errGarbled
	}
	text = strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.White_Space, unicode.Cf, unicode.Quotation_Mark) {
			return -1
		}
		return unicode.ToLower(r)
	}, text)
	head, encoded, _ := strings.Cut(text, "_")
	digits, isToken := strings.CutPrefix(head, tokenPrefix)
	version, err := strconv.Atoi(digits)
	if !isToken || err != nil {
		return Token{}, errors.New("that is not an enrolment token: get one from 'edgectl token'")
	}
	if err := format.Check(version, tokenVersion); err != nil {
		return Token{}, fmt.Errorf("the token's %w", err)
	}
	raw, err := tokenEncoding.DecodeString(encoded)
	if err != nil || len(raw) <= fixedBytes+crc32.Size {
		return Token{}, errGarbled
	}
	body, sum := raw[:len(raw)-crc32.Size], raw[len(raw)-crc32.Size:]
	t := Token{
		Secret:    [SecretBytes]byte(body),
		Authority: [sha256.Size]byte(body[SecretBytes:]),
		Root:      [sha256.Size]byte(body[SecretBytes+sha256.Size:]),
		Addresses: strings.Fields(string(body[fixedBytes:])),
	}
	if crc32.ChecksumIEEE(body) != binary.BigEndian.Uint32(sum) || len(t.Addresses) == 0 {
		return Token{}, errGarbled
	}
	return t, nil
}
