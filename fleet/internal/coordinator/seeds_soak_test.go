//go:build soak

package coordinator

const harmfulSeeds, healthySeeds = 20, 300
