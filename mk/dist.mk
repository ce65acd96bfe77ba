.PHONY: dist test-vm
dist: ## Write archives, .deb and .rpm packages and their checksums to dist/
	VERSION='$(VERSION)' LDFLAGS='$(LDFLAGS)' BINARIES='$(BINARIES)' packaging/build.sh

test-vm: dist ## Install the .deb in a Debian guest and see wakes survive a logout, a reboot and a power cut (needs root, qemu, debootstrap)
	e2e/vm/run.sh dist/cryochamber_*_amd64.deb
