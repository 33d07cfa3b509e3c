package backup

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/secure-systems-lab/go-securesystemslib/encrypted"

	"edged/fleet/internal/folder"
	"edged/internal/format"
	"edged/ota/keyring"
)

const (
	sealedEntry   = "operator.sealed"
	sealedVersion = 1
	maxKeyBytes   = 4 << 10
)

var (
	// publicFiles are all that the operator's folder is known to hold with no secret in it.
	publicFiles = []string{folder.OperatorRoot, folder.Operator + "/roots.json", folder.Operator + "/releases.json"}
	// onlineKeys choose among signed releases, and cannot make one. No controller runs without them.
	onlineKeys = []string{folder.Controller + "/online.key", folder.Controller + "/online-next.key"}
)

// Passphrase is asked for only when there is something to seal or to unseal. It may give an empty one.
type Passphrase func() (string, error)

// sealedFiles holds contents by their slash path in the fleet's folder.
type sealedFiles struct {
	Files map[string][]byte `json:"files"`
}

// findSecrets lists the files that a backup must not hold in the clear: whatever in the operator's folder is
// neither public nor an encrypted key, and any signing key that has strayed into the controller's.
func findSecrets(f folder.Folder) ([]string, error) {
	var secrets []string
	for _, top := range []string{folder.Operator, folder.Controller} {
		err := walk(f, top, func(name string) error {
			if isSecret(f, name) {
				secrets = append(secrets, name)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return secrets, nil
}

func isSecret(f folder.Folder, name string) bool {
	switch {
	case strings.HasPrefix(name, folder.Operator+"/"):
		return !slices.Contains(publicFiles, name) && !keyring.Encrypted(f.Path(name))
	case strings.HasPrefix(name, folder.Controller+"/"):
		return !slices.Contains(onlineKeys, name) && isClearKey(f.Path(name))
	}
	return false
}

func isClearKey(file string) bool {
	info, err := os.Stat(file)
	if err != nil || info.Size() > maxKeyBytes {
		return false
	}
	_, err = keyring.Load(file, "")
	return err == nil
}

func seal(f folder.Folder, names []string, passphrase string) ([]byte, error) {
	sealed := sealedFiles{Files: map[string][]byte{}}
	for _, name := range names {
		content, err := os.ReadFile(f.Path(name))
		if err != nil {
			return nil, err
		}
		sealed.Files[name] = content
	}
	plain, err := format.Marshal(sealedVersion, sealed)
	if err != nil {
		return nil, err
	}
	return encrypted.Encrypt(plain, []byte(passphrase))
}

// unseal writes the sealed files that the unpacked backup in dir still lacks.
func unseal(dir string, passphrase Passphrase) error {
	ciphertext, err := os.ReadFile(filepath.Join(dir, sealedEntry))
	if err != nil {
		return err
	}
	const otherwise = "or restore all else with --without-keys"
	phrase, err := passphrase()
	if err != nil {
		return err
	}
	if phrase == "" {
		return errors.New("the backup's signing keys are sealed: put the passphrase that it was made with in EDGECTL_PASSPHRASE, " + otherwise)
	}
	plain, err := encrypted.Decrypt(ciphertext, []byte(phrase))
	if err != nil {
		return fmt.Errorf("the passphrase does not open the backup's signing keys: give the one that it was made with, %s (%w)", otherwise, err)
	}
	var sealed sealedFiles
	if err := format.Unmarshal(plain, sealedVersion, &sealed); err != nil {
		return err
	}
	for name, content := range sealed.Files {
		if !filepath.IsLocal(name) {
			return fmt.Errorf("the backup holds %.200q where that does not belong", name)
		}
		if exists(filepath.Join(dir, name)) {
			continue
		}
		if err := writeFile(dir, name, 0o600, bytes.NewReader(content)); err != nil {
			return err
		}
	}
	return nil
}

func exists(file string) bool {
	_, err := os.Lstat(file)
	return !errors.Is(err, fs.ErrNotExist)
}
