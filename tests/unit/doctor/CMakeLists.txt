railmpi_test(unit_doctor railmpi_cli_doctor PkgConfig::abi_verbs)
