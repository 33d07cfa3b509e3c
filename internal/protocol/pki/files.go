package pki

import (
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"

	"edged/internal/durable"
)

// SaveKey writes a PKCS #8 PEM file that only its owner may read.
func SaveKey(path string, key crypto.Signer) error {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	return durable.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), 0o600)
}

// SaveCertificate writes a PEM file.
func SaveCertificate(path string, der []byte) error {
	return durable.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o644)
}

// LoadKey reads what SaveKey wrote.
func LoadKey(path string) (crypto.Signer, error) {
	key, err := load(path, x509.ParsePKCS8PrivateKey)
	if err != nil {
		return nil, err
	}
	signer, ok := key.(crypto.Signer)
	if !ok {
		return nil, fmt.Errorf("%s holds a key that cannot sign", path)
	}
	return signer, nil
}

// LoadCertificate reads what SaveCertificate wrote.
func LoadCertificate(path string) (*x509.Certificate, error) {
	return load(path, x509.ParseCertificate)
}

func load[T any](path string, parse func([]byte) (T, error)) (value T, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	block, _ := pem.Decode(data)
	if block == nil {
		return value, fmt.Errorf("%s is not a PEM file", path)
	}
	if value, err = parse(block.Bytes); err != nil {
		return value, fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}
