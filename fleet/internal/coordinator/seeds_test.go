//go:build !soak

package coordinator

const harmfulSeeds, healthySeeds = 1, 6

const wrongSeeds, sceneSeeds = 2, 4
