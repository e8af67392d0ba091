# Each release has a folder of its own, where the loader does not look, and a module.
%global home /opt/railmpi/%{version}
%global modules %{_datadir}/modulefiles/mpi
# Our libraries have the names of other MPIs', and must not satisfy their packages.
%global __provides_exclude_from ^%{home}/
%global __requires_exclude ^lib(mpi|railmpi)
# The build itself decides what is optimised together.
%global _lto_cflags %{nil}
%global _build_id_links none

Name: railmpi
Version: 0.1.0
Release: 1%{?dist}
Summary: MPI library for InfiniBand and RoCE clusters
License: BSD-3-Clause
Source0: railmpi-%{version}.tar.gz

BuildRequires: gcc-c++ gcc-gfortran libstdc++-static cmake ninja-build pkgconf-pkg-config python3
BuildRequires: rdma-core-devel hwloc-devel libnl3-devel libsodium-devel pmix-devel ucx-devel
BuildRequires: fmt-devel json-devel cli11-devel highway-devel
# These are loaded at run time, so rpm does not see them.
Requires: hwloc-libs >= 2.0
Requires: libibverbs >= 36
Recommends: librdmacm pmix openssh-clients environment(modules)

%description
The library, its compiler wrappers, mpiexec and the railmpi tool. It lives
beside other MPIs, and runs programs that were built for them.

%prep
%setup -q

%build
%{?set_build_flags}
cmake -S . -B build -G Ninja -DCMAKE_INSTALL_PREFIX=%{home}
cmake --build build %{?_smp_mflags}

%install
DESTDIR=%{buildroot} cmake --install build
mkdir -p %{buildroot}%{home}/etc %{buildroot}%{modules}/railmpi
ln -sr %{buildroot}%{home}/share/modulefiles/railmpi/%{version} %{buildroot}%{modules}/railmpi/

%files
%dir /opt/railmpi
%{home}
%{modules}/railmpi
