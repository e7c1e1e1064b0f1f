# `make install`, `make uninstall` and `make deb`.

DATADIR ?= $(PREFIX)/share
DOCDIR := $(DATADIR)/doc/spanbpf
UNIT := $(PREFIX)/lib/systemd/system/spanbpf-agent.service
BASH_COMPLETION := $(DATADIR)/bash-completion/completions/spanbpf
ZSH_COMPLETION := $(DATADIR)/zsh/site-functions/_spanbpf
HEADERS := spanbpf.h spanbpf/self.h $(patsubst include/%,%,$(call find_files,include/spanbpf/compat,*.h*))
TEMPLATES := pkgconfig/spanbpf.pc pkgconfig/spanbpf-self.pc cmake/spanbpf/spanbpf-config.cmake \
	cmake/spanbpf/spanbpf-config-version.cmake

# So that a program finds the library wherever it was installed, with no ldconfig to run.
COMMA := ,
RPATH = $(if $(filter /usr,$(PREFIX)),,-Wl$(COMMA)-rpath$(COMMA)$${libdir})
INCLUDEDIR_FROM_LIBDIR = $(shell realpath -ms --relative-to="$(LIBDIR)" "$(INCLUDEDIR)")
FILLED := PREFIX LIBDIR INCLUDEDIR INCLUDEDIR_FROM_LIBDIR DOCDIR VERSION SONAME RPATH
FILL = sed $(foreach name,$(FILLED),-e 's|@$(name)@|$($(name))|g')
# Writes its input, readable by all whatever the umask is.
PUT := install -Dm644 /dev/stdin

.PHONY: install install-manual uninstall deb

install: all install-manual
	install -Dm755 $(BUILD)/spanbpf "$(DESTDIR)$(BINDIR)/spanbpf"
	set -e; for file in $(HEADERS); do install -Dm644 "include/$$file" "$(DESTDIR)$(INCLUDEDIR)/$$file"; done
	install -Dm644 -t "$(DESTDIR)$(LIBDIR)" $(BUILD)/libspanbpf.a $(BUILD)/libspanbpf_self.a \
		$(BUILD)/$(SONAME) $(PRELOADS)
	install -m755 $(BUILD)/spanbpf-net "$(DESTDIR)$(LIBDIR)"
	ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libspanbpf.so"
	set -e; for file in $(TEMPLATES); do \
		$(FILL) "packaging/$${file##*/}.in" | $(PUT) "$(DESTDIR)$(LIBDIR)/$$file"; done
	sed 's|/usr/local/bin|$(BINDIR)|' deploy/spanbpf-agent.service | $(PUT) "$(DESTDIR)$(UNIT)"
	install -Dm644 -t "$(DESTDIR)$(DATADIR)/spanbpf" deploy/agent.yaml deploy/dashboard.json
	install -Dm644 -t "$(DESTDIR)$(DATADIR)/spanbpf/presets" $(wildcard presets/*)
	install -Dm644 packaging/spanbpf.bash "$(DESTDIR)$(BASH_COMPLETION)"
	install -Dm644 packaging/spanbpf.zsh "$(DESTDIR)$(ZSH_COMPLETION)"

# The commands' pages are made from their help, so that an option is described once.
install-manual: $(BUILD)/spanbpf
	install -Dm644 -t "$(DESTDIR)$(DOCDIR)" LICENSE $(wildcard docs/*)
	cat packaging/spanbpf.3 packaging/overhead.roff | $(FILL) | \
		$(PUT) "$(DESTDIR)$(DATADIR)/man/man3/spanbpf.3"
	set -e; { echo ":span profiler for C and C++"; \
		$< --help | sed -nE '/^Commands:/,/^$$/s/^  ([a-z]+) +/\1:/p'; } | \
	while IFS=: read -r command summary; do \
		page=spanbpf$${command:+-$$command}; \
		{ $< help $$command | awk -v page="$$page" -v summary="$$summary" \
			-v version=$(VERSION) -f packaging/help-to-man.awk; \
		$(FILL) packaging/overhead.roff; } | $(PUT) "$(DESTDIR)$(DATADIR)/man/man1/$$page.1"; \
	done

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/spanbpf" "$(DESTDIR)$(UNIT)" \
		"$(DESTDIR)$(BASH_COMPLETION)" "$(DESTDIR)$(ZSH_COMPLETION)" \
		"$(DESTDIR)$(DATADIR)"/man/man[13]/spanbpf.[13] "$(DESTDIR)$(DATADIR)"/man/man1/spanbpf-*.1
	for file in $(HEADERS); do rm -f "$(DESTDIR)$(INCLUDEDIR)/$$file"; done
	for file in libspanbpf.a libspanbpf_self.a libspanbpf.so $(notdir $(PRELOADS)) $(SONAME) spanbpf-net $(TEMPLATES); do \
		rm -f "$(DESTDIR)$(LIBDIR)/$$file"; done
	rm -f "$(DESTDIR)$(DATADIR)/spanbpf/agent.yaml" "$(DESTDIR)$(DATADIR)/spanbpf/dashboard.json"
	for file in $(wildcard presets/*); do rm -f "$(DESTDIR)$(DATADIR)/spanbpf/$$file"; done
	for file in LICENSE $(notdir $(wildcard docs/*)); do rm -f "$(DESTDIR)$(DOCDIR)/$$file"; done

deb: all
	rm -rf $(BUILD)/deb
	$(MAKE) install DESTDIR="$(abspath $(BUILD))/deb" PREFIX=/usr
	scripts/make-deb $(BUILD)/deb $(VERSION) $(BUILD)
