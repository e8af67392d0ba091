# It runs without libc, and so without the sanitizers' libraries too.
add_library(railmpi_audit MODULE audit.c line_buffering.c static_tls.c)
set_target_properties(railmpi_audit PROPERTIES OUTPUT_NAME railmpi-audit)
target_compile_definitions(railmpi_audit PRIVATE
                           RAILMPI_AUDIT_NAME="$<TARGET_FILE_NAME:railmpi_audit>")
target_compile_options(railmpi_audit PRIVATE -ffreestanding -fno-stack-protector -fno-sanitize=all)
target_include_directories(railmpi_audit PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_options(railmpi_audit PRIVATE -fno-sanitize=all LINKER:--no-undefined)
# Elsewhere it makes its system calls through libc.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  target_link_options(railmpi_audit PRIVATE -nostdlib)
endif()
