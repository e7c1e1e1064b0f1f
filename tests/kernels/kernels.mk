# `make test-kernels`: the end-to-end tests on another kernel, in QEMU. It needs no root.

# A name that apt knows, or a .deb. On Debian 12 this one is Linux 6.1.
KERNEL ?= linux-image-amd64
KERNEL_DIRECTORY := $(BUILD)/kernels/$(notdir $(KERNEL))
# These test a browser, servers, compilers, packaging and hot loops: an hour under emulation.
NOT_OF_THE_KERNEL := agent_history agent_metrics agent_page agent_prometheus agent_pull agent_push agent_unit builds install patches sampled languages tracy
KERNEL_TESTS ?= $(filter-out $(foreach name,$(NOT_OF_THE_KERNEL),%/test_$(name).py) tests/e2e/guest/% tests/e2e/builds/%, \
	$(wildcard tests/e2e/*/test_*.py))
# Without the host's housekeeping, which would walk its files.
WITH_SYSTEMD := systemd.unit=basic.target systemd.mask=systemd-tmpfiles-setup.service systemd.mask=timers.target
in_guest = tests/kernels/boot $(KERNEL_DIRECTORY) '$(1)' env PATIENCE=600 $(PYTEST) -m 'not native'

.PHONY: test-kernels

$(KERNEL_DIRECTORY)/initrd: tests/kernels/unpack tests/kernels/init
	tests/kernels/unpack $(KERNEL) $(@D)

test-kernels: all examples examples-large test-programs $(KERNEL_DIRECTORY)/initrd
	$(call in_guest,tsc=unstable) tests/e2e/guest/test_untrusted_clock.py
	$(call in_guest,lockdown=confidentiality) tests/e2e/guest/test_lockdown.py
	$(call in_guest,$(WITH_SYSTEMD)) tests/e2e/guest/test_systemd.py
	$(call in_guest,tsc=reliable sysctl.kernel.perf_event_paranoid=2 sysctl.kernel.yama.ptrace_scope=1) \
		tests/e2e/guest/test_cpus.py tests/e2e/guest/test_yama.py $(KERNEL_TESTS)
