# Installs the licences of the code that is compiled or linked into the program. They are copied
# from the Debian or Ubuntu packages that the build used; other systems keep them elsewhere.

function(gpudist_install_notice name file)
  if(EXISTS "${file}")
    file(REAL_PATH ${file} file)
    install(FILES ${file} RENAME ${name}.txt DESTINATION ${CMAKE_INSTALL_DOCDIR}/third-party)
  elseif(GPUDIST_SELF_CONTAINED)
    install(CODE "message(WARNING \"The licence of ${name} was not found; add it to any package\")")
  endif()
endfunction()

set(packages fonts-dejavu-core libcli11-dev libeigen3-dev libfmt-dev libhwy-dev libspdlog-dev
             libtomlplusplus-dev libxxhash-dev nlohmann-json3-dev)
if(GPUDIST_SELF_CONTAINED)
  list(APPEND packages libaec-dev libbrotli-dev libfreetype-dev libgomp1 libhdf5-dev
                       liblzf-dev libminizip-dev libpng-dev libsqlite3-dev libstdc++6
                       libyaml-cpp-dev zlib1g-dev)
endif()
foreach(package IN LISTS packages)
  gpudist_install_notice(${package} /usr/share/doc/${package}/copyright)
endforeach()
# Those files refer to these for the full text.
foreach(licence Apache-2.0 GPL-3 LGPL-2.1 MPL-2.0)
  gpudist_install_notice(${licence} /usr/share/common-licenses/${licence})
endforeach()

if(GPUDIST_HAS_CUDA)
  # NVIDIA's installer, its .deb and its wheel each have a place of their own.
  cmake_path(GET CUDAToolkit_BIN_DIR PARENT_PATH toolkit)
  foreach(part cccl cudart)
    string(REPLACE cudart runtime wheel ${part})
    file(GLOB found ${toolkit}/EULA.txt ${toolkit}/dist-info/nvidia_cuda_${wheel}-*/licenses/*
         /usr/share/doc/cuda-${part}-${CUDAToolkit_VERSION_MAJOR}-*/copyright)
    list(POP_FRONT found licence)
    gpudist_install_notice(cuda-${part} "${licence}")
  endforeach()
endif()
