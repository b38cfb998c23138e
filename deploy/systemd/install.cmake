# Runs at installation, since the services hold absolute paths, which `--prefix` can still change.
get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
get_filename_component(bindir "${bindir}" ABSOLUTE BASE_DIR "${prefix}")
if(prefix STREQUAL "/usr")
  get_filename_component(sysconfdir "${sysconfdir}" ABSOLUTE BASE_DIR /)
else()
  get_filename_component(sysconfdir "${sysconfdir}" ABSOLUTE BASE_DIR "${prefix}")
endif()

# It belongs to the administrator from then on.
if(NOT EXISTS "$ENV{DESTDIR}${sysconfdir}/h5cached/h5cached.conf")
  file(INSTALL "${source}/h5cached.conf" DESTINATION "${sysconfdir}/h5cached")
endif()

string(REPLACE % %% program "${bindir}/h5cached")
string(REPLACE % %% config "${sysconfdir}/h5cached/h5cached.conf")
foreach(manager system user)
  set(unit "${prefix}/lib/systemd/${manager}/h5cached.service")
  message(STATUS "Installing: $ENV{DESTDIR}${unit}")
  configure_file("${source}/systemd/${manager}/h5cached.service.in" "$ENV{DESTDIR}${unit}"
    @ONLY NO_SOURCE_PERMISSIONS)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${unit}")
endforeach()
