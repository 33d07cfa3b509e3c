// Package simulation holds only tests. They run the real coordinator, repository, signer, store and updater through
// bad days, on one goroutine and in virtual time, so that one seed always gives the same history.
// The network, the database, the clocks and the models are stand-ins. CONTRIBUTING.md says how to run it.
package simulation
