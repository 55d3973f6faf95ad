@echo off
setlocal DisableDelayedExpansion
title Calibrant
if not exist "%~dp0python\start.py" goto packed
echo Starting Calibrant. The first start can take a minute.
"%~dp0python\python.exe" "%~dp0python\start.py" %*
if "%errorlevel%"=="0" exit /b 0
echo.
echo Calibrant has stopped. If no cause is given above, unpack the zip file again,
echo into a folder with a short path. Calibrant needs 64-bit Windows 10 or newer.
goto wait

:packed
echo Calibrant cannot start from inside the zip file, or away from its folder.
echo Right-click the zip file, choose "Extract All", and double-click
echo "Start Calibrant" in the new folder.

:wait
echo.
pause
exit /b 1
