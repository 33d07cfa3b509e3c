package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"syscall"

	"edged/agent"
)

const systemStateDir = "/var/lib/edged"

// becomeOwner has root go on as the user who owns the state folder, in that user's groups.
// Files written there then suit the daemon, and root never acts on what that user could have planted.
func becomeOwner(stateDir string) error {
	var folder syscall.Stat_t
	if os.Geteuid() != 0 || syscall.Stat(cmp.Or(stateDir, systemStateDir), &folder) != nil || folder.Uid == 0 {
		return nil
	}
	owner, err := user.LookupId(strconv.Itoa(int(folder.Uid)))
	if err != nil || stateDir != "" && owner.Username != "edged" {
		return nil // a folder that root has chosen, and that is not the service's
	}
	var groups []int
	ids, err := owner.GroupIds()
	for _, id := range append(ids, owner.Gid) {
		if group, err := strconv.Atoi(id); err == nil {
			groups = append(groups, group)
		}
	}
	if err == nil {
		err = errors.Join(syscall.Setgroups(groups), syscall.Setgid(groups[len(groups)-1]), syscall.Setuid(int(folder.Uid)))
	}
	if err != nil {
		return fmt.Errorf("become the user %s: %w: run this as that user", owner.Username, err)
	}
	return errors.Join(os.Setenv("HOME", owner.HomeDir), os.Setenv("XDG_CACHE_HOME", "/var/cache/edged"))
}

// checkSudo stops an ordinary user from spending a token on a state folder that the installed service never reads.
func checkSudo(stateDir string) error {
	var folder syscall.Stat_t
	if stateDir == "" && os.Geteuid() != 0 && syscall.Stat(systemStateDir, &folder) == nil && folder.Uid != 0 && int(folder.Uid) != os.Geteuid() {
		return errors.New("edged is installed as a service here: run this with sudo, or give --state-dir to enrol a daemon of your own")
	}
	return nil
}

// actAsService makes a command look at the installed service, if there is one, and under sudo as its user.
func actAsService(options *agent.Options) error {
	if checkSudo(options.StateDir) != nil {
		options.StateDir = systemStateDir
		options.Socket = cmp.Or(options.Socket, "/run/edged/edged.sock")
		options.ConfigFile = cmp.Or(options.ConfigFile, "/etc/edged/edged.toml")
	}
	return becomeOwner(options.StateDir)
}
