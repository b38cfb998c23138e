# For RHEL and its relatives, with EPEL. From the top of a checkout:
#   v=$(deploy/version)
#   git archive --prefix=h5cached-$v/ -o ~/rpmbuild/SOURCES/h5cached-$v.tar.gz HEAD
#   rpmbuild -bb --define "h5c_version $v" deploy/rpm/h5cached.spec
# `--without daemon` builds only the library and h5cctl, and needs no libhdf5.
%bcond_without daemon
# Link-time optimisation would undo the hiding of names in the static library.
%global _lto_cflags %{nil}

Name:           h5cached
Version:        %{?h5c_version}%{!?h5c_version:0}
Release:        1%{?dist}
Summary:        Daemon that keeps HDF5 files open for all readers on a node
# rpm insists on this field. The project has no licence, and this is SPDX's word for saying none.
License:        NOASSERTION
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  cmake >= 3.20
BuildRequires:  gcc
BuildRequires:  make
BuildRequires:  pkgconf-pkg-config
BuildRequires:  blosc-devel
BuildRequires:  jansson-devel
BuildRequires:  libdeflate-devel
BuildRequires:  liblzf-devel
BuildRequires:  libzstd-devel
BuildRequires:  lz4-devel
BuildRequires:  msgpack-devel
BuildRequires:  ncurses-devel
BuildRequires:  xxhash-devel
%if %{with daemon}
BuildRequires:  hdf5-devel >= 1.10.8
BuildRequires:  libevent-devel
BuildRequires:  libseccomp-devel
BuildRequires:  systemd-devel
%endif
# The library and h5cctl load these with dlopen, which rpm cannot see.
Requires:       blosc
Requires:       liblzf

%description
h5cached parses the metadata of HDF5 files once, and tells readers where the
bytes are, so that they need not open and close each file with libhdf5.

%package -n libh5cclient
Summary:        Library that reads HDF5 datasets through h5cached
Requires:       blosc
Requires:       liblzf
Recommends:     %{name}

%description -n libh5cclient
libh5cclient asks h5cached where a dataset lies, then reads and decodes it in
the calling process, without libhdf5.

%package -n libh5cclient-devel
Summary:        Development files for libh5cclient
Requires:       libh5cclient%{?_isa} = %{version}-%{release}

%description -n libh5cclient-devel
The headers, the static library, and the descriptions for pkg-config and CMake.

%prep
%setup -q

%build
%{?set_build_flags}
cmake -S . -B build -DBUILD_TESTING=OFF -DCMAKE_SKIP_INSTALL_RPATH=ON -DH5C_CONDA_PREFIX= \
    -DCMAKE_INSTALL_PREFIX=%{_prefix} -DCMAKE_INSTALL_LIBDIR=%{_lib} \
    -DH5C_CLIENT_ONLY=%{without daemon} -DH5C_WITH_SECCOMP=ON -DH5C_WITH_SYSTEMD=ON
cmake --build build %{?_smp_mflags}

%install
DESTDIR=%{buildroot} cmake --install build

# It enables nothing: serving every user is the administrator's decision.
%if %{with daemon}
%post
systemd-sysusers h5cached.conf >/dev/null 2>&1 || :
systemctl daemon-reload >/dev/null 2>&1 || :

%preun
[ $1 -gt 0 ] || systemctl disable --now h5cached.socket h5cached.service >/dev/null 2>&1 || :

%postun
[ $1 -eq 0 ] || systemctl try-restart h5cached.service >/dev/null 2>&1 || :
%endif

%files
%doc README.md CHANGELOG.md docs/*.md
%{_bindir}/h5cctl
%{_libdir}/h5cached-vol
%{_datadir}/bash-completion/completions/h5cctl
%{_mandir}/man1/h5cctl.1*
%if %{with daemon}
%{_bindir}/h5cached
%{_mandir}/man8/h5cached.8*
%{_prefix}/lib/systemd/system/h5cached.*
%{_prefix}/lib/systemd/user/h5cached.*
%{_prefix}/lib/sysusers.d/h5cached.conf
%dir %{_sysconfdir}/h5cached
%config(noreplace) %{_sysconfdir}/h5cached/h5cached.conf
%endif

%files -n libh5cclient
%{_libdir}/libh5cclient.so.*

%files -n libh5cclient-devel
%doc deploy/examples
%{_includedir}/h5c*.h
%{_libdir}/cmake/h5cclient
%{_libdir}/libh5cclient.a
%{_libdir}/libh5cclient.so
%{_libdir}/pkgconfig/h5cclient.pc
%{_mandir}/man3/h5cclient.3*
