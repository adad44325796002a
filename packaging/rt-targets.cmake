# Defines rt::rt (shared) and rt::static, for an installed package and for a source tree alike.
function(_rt_add_targets include_dir lib_dir shared static_needs scope)
  add_library(rt::rt SHARED IMPORTED ${scope})
  set_target_properties(rt::rt PROPERTIES
    IMPORTED_LOCATION "${lib_dir}/${shared}"
    INTERFACE_INCLUDE_DIRECTORIES "${include_dir}")
  if(WIN32)
    set_target_properties(rt::rt PROPERTIES IMPORTED_IMPLIB "${lib_dir}/librt_ffi.dll.a")
  elseif(APPLE)
    set_target_properties(rt::rt PROPERTIES IMPORTED_SONAME "@rpath/${shared}")
  else()
    set_target_properties(rt::rt PROPERTIES IMPORTED_SONAME "${shared}")
  endif()

  separate_arguments(static_needs)
  add_library(rt::static STATIC IMPORTED ${scope})
  set_target_properties(rt::static PROPERTIES
    IMPORTED_LOCATION "${lib_dir}/librt_ffi.a"
    INTERFACE_INCLUDE_DIRECTORIES "${include_dir}"
    INTERFACE_LINK_LIBRARIES "${static_needs}")
endfunction()
