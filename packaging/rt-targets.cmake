# Defines rt::rt (shared) and rt::static, for an installed package and for a source tree alike.
function(_rt_add_targets include_dir lib_dir major scope)
  add_library(rt::rt SHARED IMPORTED ${scope})
  set_target_properties(rt::rt PROPERTIES
    IMPORTED_LOCATION "${lib_dir}/librt_ffi.so.${major}"
    IMPORTED_SONAME "librt_ffi.so.${major}"
    INTERFACE_INCLUDE_DIRECTORIES "${include_dir}")

  add_library(rt::static STATIC IMPORTED ${scope})
  set_target_properties(rt::static PROPERTIES
    IMPORTED_LOCATION "${lib_dir}/librt_ffi.a"
    INTERFACE_INCLUDE_DIRECTORIES "${include_dir}"
    INTERFACE_LINK_LIBRARIES "-pthread;${CMAKE_DL_LIBS}")
endfunction()
