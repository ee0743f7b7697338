# Defines four targets. The runtime ones only load images, and hold no compiler.
#
#   followby::followby   followby::followby_static
#   followby::runtime    followby::runtime_static
#
# followby_COMMAND is the path of the `followby` command, which compiles rules to an image.

get_filename_component(_followby_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(followby_COMMAND "${_followby_prefix}/bin/followby")

function(_followby_import target library)
  if(TARGET followby::${target})
    return()
  endif()
  add_library(followby::${target} SHARED IMPORTED)
  set_target_properties(followby::${target} PROPERTIES
    IMPORTED_LOCATION "${_followby_prefix}/lib/lib${library}.so"
    INTERFACE_INCLUDE_DIRECTORIES "${_followby_prefix}/include")
  add_library(followby::${target}_static STATIC IMPORTED)
  set_target_properties(followby::${target}_static PROPERTIES
    IMPORTED_LOCATION "${_followby_prefix}/lib/lib${library}.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_followby_prefix}/include"
    INTERFACE_LINK_LIBRARIES "pthread;dl;m")
endfunction()

_followby_import(followby followby)
_followby_import(runtime followby_runtime)
unset(_followby_prefix)
